// The transaction on a fake host, with a fault injected at each command that it runs.
import { existsSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, it } from 'vitest';
import { assess } from '../../src/core/change/assess.ts';
import { discover } from '../../src/host/discover.ts';
import { begin, commit, settle } from '../../src/host/transaction.ts';
import { FakeHost, profileOf } from '../support/fake-host/index.ts';
import { inParallel, writeFiles } from '../support/run.ts';

const SPEC = {
  kubelet: { config: { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' } },
  sysctls: { 'vm.swappiness': '1' },
  files: [{ path: '/etc/theirs.conf', content: 'new' }],
  units: [{ name: 'ours.service', enabled: true, content: '[Service]\nExecStart=/bin/true\n' }],
};
const HOME = 'var/lib/nodetailor';

/** What the unit does, with an agent that confirms the change or one that never does. */
const ENDINGS = {
  commit: `restore run; [ ! -s run/nodetailor/on-trial ] || mv ${HOME}/pending ${HOME}/committing; restore settle`,
  restore: 'restore run; restore settle',
};

/** A host on which the change is staged, and nothing else has happened. */
function staged(fake: FakeHost, spec: object | undefined): FakeHost {
  const { transaction } = assess(spec ? [profileOf(spec)] : [], discover(fake.host), fake.seen, 'impossible');
  const real = fake.read('bin/systemd-run')!;
  writeFiles(fake.root, { 'bin/systemd-run': '#!/bin/sh\n' });
  begin(fake.host, transaction!, 'test', 1000);
  writeFiles(fake.root, { 'bin/systemd-run': real });
  return fake;
}

async function runWithFault(origin: FakeHost, ending: string, fault: string, at: number): Promise<FakeHost> {
  const fake = origin.copy();
  fake.startKubelet();
  const env = {
    PATH: `${fake.root}/faulty:${fake.env.PATH}`,
    FAULT: fault,
    FAULT_AT: String(at),
    FAKE_WATCH_ENDS: '0',
  };
  await fake.shell(ending, env);
  if (fault === 'power') await boot(fake);
  return fake;
}

async function boot(fake: FakeHost): Promise<void> {
  for (const path of ['run/nodetailor', 'run/systemd/system/kubelet.service.d']) {
    rmSync(`${fake.root}/${path}`, { recursive: true, force: true });
  }
  if (fake.read('etc/systemd/system/multi-user.target.wants/nodetailor-restore.service')) {
    await fake.shell('restore boot');
  }
  fake.startKubelet();
}

/** A power cut between two commands can leave the boot unit or its link, which does nothing and goes with the next change. */
function withoutBootUnit(snapshot: Record<string, string>) {
  return Object.fromEntries(Object.entries(snapshot).filter(([path]) => !path.endsWith('nodetailor-restore.service')));
}

describe.each(['a first change', 'a revert'])('%s', (kind) => {
  it.each([
    ['power', 'commit'],
    ['power', 'restore'],
    ['disk', 'commit'],
  ] as const)(
    'ends wholly old or wholly new with a %s fault at each command, on its way to %s',
    async (fault, ending) => {
      const origin = FakeHost.create({ 'etc/theirs.conf': 'old' });
      if (kind === 'a revert') await origin.apply(SPEC, { drain: 'done' });
      const old = origin.snapshot();
      staged(origin, kind === 'a revert' ? undefined : SPEC);
      const fresh = (await runWithFault(origin, ENDINGS.commit, 'none', 0)).snapshot();
      expect(fresh).not.toEqual(old);

      const calls = Number((await runWithFault(origin, ENDINGS[ending], 'none', 0)).read('fake/calls'));
      // Both endings begin alike, and a full disk can only strike that beginning.
      const shared = Number((await runWithFault(origin, 'restore run', 'none', 0)).read('fake/calls'));
      const all = Array.from({ length: fault === 'disk' ? shared : calls }, (_, index) => index);
      const outcomes = await inParallel(ending === 'restore' ? all.slice(shared) : all, async (at) => {
        const state = withoutBootUnit((await runWithFault(origin, ENDINGS[ending], fault, at)).snapshot());
        if (isDeepStrictEqual(state, fresh)) return 'new';
        expect(state, `a fault at command ${at}`).toEqual(old);
        return 'old';
      });
      expect(outcomes.join(' ')).toMatch(ending === 'commit' ? /^(old )+new( new)*$/ : /^old( old){10,}$/);
    },
    300_000,
  );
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
