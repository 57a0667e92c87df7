// The temporary profile of a pressure experiment.
import { expect, it } from 'vitest';
import { temporary } from '../../../src/cli/pressure/experiment.ts';
import { profileOf } from '../../support/fake-host/index.ts';

it("keeps how one node changes, and drops the fleet's pace", () => {
  const profile = profileOf({ rollout: { testPod: 'Skip', stableFor: '5s', soak: '1h', paused: true } });
  const terms: any = { profile, nodes: [{ name: 'n1', labels: {} }], cordon: { run: 'abc' } };
  expect(temporary(terms).spec.value.rollout).toEqual({
    testPod: 'Skip',
    stableFor: '5s',
    canary: 0,
    soak: '0s',
    maxUnavailable: '100%',
  });
});
