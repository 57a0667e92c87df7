// Runs the transaction on a fake host, with a fault injected at the commands that it runs.
import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { assess } from '../../../src/core/change/assess.ts';
import { discover } from '../../../src/host/discover.ts';
import { begin } from '../../../src/host/transaction.ts';
import { inParallel, writeFiles } from '../run.ts';
import { FakeHost, profileOf } from './index.ts';

const SPEC = {
  kubelet: { config: { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' } },
  sysctls: { 'vm.swappiness': '1' },
  files: [{ path: '/etc/theirs.conf', content: 'new' }],
  units: [{ name: 'ours.service', enabled: true, content: '[Service]\nExecStart=/bin/true\n' }],
};
export const HOME = 'var/lib/nodetailor';

/** What the unit does, with an agent that confirms the change or one that never does. */
const ENDINGS = {
  commit: `restore run; [ ! -s run/nodetailor/on-trial ] || mv ${HOME}/pending ${HOME}/committing; restore settle`,
  restore: 'restore run; restore settle',
};

/** A host on which the change is staged, and nothing else has happened. */
export function staged(fake: FakeHost, spec: object | undefined): FakeHost {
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

interface Sweep {
  kind: 'a first change' | 'a revert';
  fault: 'power' | 'disk';
  ending: keyof typeof ENDINGS;
  /** How many commands to strike, evenly spread. Default: all. */
  sample?: number;
}

/** Asserts that each fault leaves the host wholly old or wholly new, and returns which, in the order of the commands. */
export async function sweep({ kind, fault, ending, sample }: Sweep): Promise<string> {
  const origin = FakeHost.create({ 'etc/theirs.conf': 'old' });
  if (kind === 'a revert') await origin.apply(SPEC, { drain: 'done' });
  const old = origin.snapshot();
  staged(origin, kind === 'a revert' ? undefined : SPEC);
  const committed = await runWithFault(origin, ENDINGS.commit, 'none', 0);
  const fresh = committed.snapshot();
  expect(fresh).not.toEqual(old);

  const callsOf = (fake: FakeHost) => Number(fake.read('fake/calls'));
  const callsIn = async (text: string) => callsOf(await runWithFault(origin, text, 'none', 0));
  // Both endings begin alike, and a full disk can only strike that beginning.
  let [first, end] = [0, callsOf(committed)];
  if (fault === 'disk') end = await callsIn('restore run');
  if (ending === 'restore') [first, end] = [await callsIn('restore run'), await callsIn(ENDINGS.restore)];
  const count = sample ?? end - first;
  const commands = Array.from(
    { length: count },
    (_, index) => first + Math.ceil(((index + 1) * (end - first)) / count) - 1,
  );

  const outcomes = await inParallel(commands, async (at) => {
    const state = withoutBootUnit((await runWithFault(origin, ENDINGS[ending], fault, at)).snapshot());
    if (isDeepStrictEqual(state, fresh)) return 'new';
    expect(state, `a fault at command ${at}`).toEqual(old);
    return 'old';
  });
  return outcomes.join(' ');
}
