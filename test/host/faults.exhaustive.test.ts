// The transaction on a fake host, with a fault injected at each command that it runs.
import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { commit, settle } from '../../src/host/transaction.ts';
import { HOME, staged, sweep } from '../support/fake-host/faults.ts';
import { FakeHost } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';
import { sweepRows } from '../support/sweep.ts';

describe.each(sweepRows(['a first change', 'a revert'] as const))('%s', (kind) => {
  it.each([
    ['power', 'commit'],
    ['power', 'restore'],
    ['disk', 'commit'],
  ] as const)(
    'ends wholly old or wholly new with a %s fault at each command, on its way to %s',
    async (fault, ending) => {
      const outcomes = await sweep({ kind, fault, ending });
      expect(outcomes).toMatch(ending === 'commit' ? /^(old )+new( new)*$/ : /^old( old){10,}$/);
    },
  );
});

describe('an agent', () => {
  const SMALL = { kubelet: { config: { maxPods: 50 } } };

  it('races the restore with its commit, and exactly one wins', async () => {
    const origin = FakeHost.create();
    const old = origin.snapshot();
    await staged(origin, SMALL).shell('restore run', { FAKE_WATCH_ENDS: '0' });
    const winners = new Set<boolean>();
    for (let round = 0; round < 30; round++) {
      const fake = origin.copy();
      writeFiles(fake.root, { 'fake/command': origin.read('fake/command')!.replace(origin.root, fake.root) });
      const restoring = fake.shell('restore settle');
      // The first and the last round make sure that each side wins at least once.
      if (round === 29) await restoring;
      else if (round > 0) await new Promise((resolve) => setTimeout(resolve, round / 2));
      const committed = commit(fake.host);
      await restoring;
      expect(settle(fake.host)).toBe(true);
      winners.add(committed);
      if (committed) expect(fake.read('etc/nodetailor/kubelet.conf')).toContain('maxPods: 50');
      else expect(fake.snapshot()).toEqual(old);
      expect(existsSync(`${fake.root}/${HOME}/state.json`)).toBe(committed);
    }
    expect(winners.size).toBe(2);
  });
});
