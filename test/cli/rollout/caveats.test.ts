// The warnings at the end of a rollout, on a fake fleet.
import { expect, it } from 'vitest';
import { Caveats } from '../../../src/cli/rollout/caveats.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

it('names what a deletion could not verify, after the NodeState has gone', () => {
  const fleet = new FakeRollout(1);
  fleet.put({ sysctls: { 'vm.a': '1' } });
  fleet.run(120).behaviours.get('n01')!.isFull = true;
  fleet.profiles.get('p').metadata.deletionTimestamp = new Date(fleet.now).toISOString();
  const caveats = new Caveats();
  for (let step = 0; step < 60; step++) caveats.note(fleet.run(1).decide().budgets);
  expect(fleet.states.size).toBe(0);
  expect(caveats.warnings()).toContainEqual(
    expect.stringMatching(/^Warning: on n01, not verified: that a new pod starts/),
  );
});
