// A sample of faults in the transaction, on a fake host. faults.exhaustive.test.ts strikes every command.
import { describe, expect, it } from 'vitest';
import { commit } from '../../src/host/transaction.ts';
import { staged, sweep } from '../support/fake-host/faults.ts';
import { FakeHost } from '../support/fake-host/index.ts';

describe('a change ends wholly old or wholly new', () => {
  it('after a power cut on its way to a commit', async () => {
    expect(await sweep({ kind: 'a first change', fault: 'power', ending: 'commit', sample: 4 })).toMatch(
      /^(old )+new( new)*$/,
    );
  });

  it('after a power cut during its undo', async () => {
    expect(await sweep({ kind: 'a first change', fault: 'power', ending: 'restore', sample: 2 })).toBe('old old');
  });

  it('when the disk fills during a revert', async () => {
    expect(await sweep({ kind: 'a revert', fault: 'disk', ending: 'commit', sample: 3 })).toMatch(/^old /);
  });
});

describe('an agent that dies', () => {
  const SMALL = { kubelet: { config: { maxPods: 50 } } };

  it.each(['staged', 'pending', 'committing'])('leaves a change that is %s to the next agent', async (state) => {
    const fake = staged(FakeHost.create(), SMALL);
    if (state !== 'staged') await fake.shell('restore run', { FAKE_WATCH_ENDS: '0' });
    if (state === 'committing') commit(fake.host);
    expect(await fake.apply(SMALL)).toEqual({ result: state === 'committing' ? 'unchanged' : 'committed' });

    const undisturbed = FakeHost.create();
    await undisturbed.apply(SMALL);
    expect(fake.snapshot()).toEqual(undisturbed.snapshot());
  });
});
