// A loss of power at each command of a change that crosses a reboot. The host and its GRUB are fakes.
import { isDeepStrictEqual } from 'node:util';
import { expect, it } from 'vitest';
import { bootPhase } from '../../src/host/reboot.ts';
import { writeUnder } from '../support/fake-boot.ts';
import type { FakeHost } from '../support/fake-host/index.ts';
import {
  boot,
  bootableHost,
  contentOf,
  hasArgument,
  rebootHost,
  shutDown,
  startKernel,
} from '../support/fake-host/reboots.ts';
import { inParallel } from '../support/run.ts';

const SPEC = {
  kernelArguments: ['one=1'],
  kubelet: { config: { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' } },
  sysctls: { 'vm.swappiness': '1' },
  files: [{ path: '/etc/theirs.conf', content: 'new' }],
  units: [{ name: 'ours.service', enabled: true, content: '[Service]\nExecStart=/bin/true\n' }],
};
/** How many commands of each stage to strike, evenly spread. CASES=1000 strikes them all. */
const CASES = Number(process.env.CASES ?? 6);
const CONFIRM = 'read -r id _ <var/lib/nodetailor/pending/boot; echo "$id" >run/nodetailor/confirmed';

async function staged(): Promise<FakeHost> {
  const fake = bootableHost({ 'fake/no-units': '' });
  // It makes the write that decides the outcome.
  writeUnder(fake.root, { 'faulty/dd': fake.read('faulty/cp')! }, 0o755);
  const reboot = { turn: 't', timeoutMs: 600_000, note: {} };
  expect(await fake.apply(SPEC, { drain: 'done', reboot })).toEqual({ result: 'staged' });
  return fake;
}

async function inTrialBoot(fake: FakeHost): Promise<void> {
  await rebootHost(fake);
  expect(bootPhase(fake.host)).toBe('on-trial');
  writeUnder(fake.root, { 'var/lib/kubelet/cpu_manager_state': 'of the trial' });
}

async function afterPanic(fake: FakeHost): Promise<void> {
  await shutDown(fake);
  expect(startKernel(fake)).toContain('one=1');
  startKernel(fake);
}

const STAGES = {
  'the shutdown': {
    reach: async () => undefined,
    run: 'echo stopping >fake/system; restore shutdown',
    ends: /^old( old)+$/,
  },
  'the commit': { reach: inTrialBoot, run: `${CONFIRM}; restore settle`, ends: /^(old )+new( new)+$/ },
  'a fallback from the trial boot': { reach: inTrialBoot, run: 'restore settle', ends: /^old( old)+$/ },
  'a fallback after a panic': { reach: afterPanic, run: 'restore boot', ends: /^old( old)+$/ },
};

it.each(Object.entries(STAGES))('leaves the node wholly old or wholly new, in %s', async (_, { reach, run, ends }) => {
  const origin = await staged();
  const old = contentOf(origin);
  await reach(origin);

  const strike = async (fault: string, at: number): Promise<FakeHost> => {
    const fake = origin.copy();
    await fake.shell(run, { PATH: `${fake.root}/faulty:${fake.env.PATH}`, FAULT: fault, FAULT_AT: String(at) });
    return fake;
  };
  const whole = await strike('none', 0);
  const calls = Number(whole.read('fake/calls'));
  const fresh = contentOf(whole);
  const count = Math.min(calls, CASES);
  const commands = Array.from({ length: count }, (_each, index) => Math.floor((index * (calls - 1)) / (count - 1)));

  const outcomes = await inParallel(commands, async (at) => {
    const fake = await strike('power', at);
    expect(await boot(fake)).toBeLessThanOrEqual(2);
    // The power went just after the arming, and now nobody confirms the boot.
    if (bootPhase(fake.host) === 'on-trial') await rebootHost(fake);
    const outcome = hasArgument(fake, 'one=1') ? 'new' : 'old';
    expect(contentOf(fake), `a loss of power at command ${at}`).toEqual(outcome === 'new' ? fresh : old);
    expect(isDeepStrictEqual(contentOf(fake), old)).toBe(outcome === 'old');
    expect(hasArgument(fake, 'panic=10')).toBe(false);
    expect(await rebootHost(fake)).toBe(1);
    return outcome;
  });
  expect(outcomes.join(' ')).toMatch(ends);
});
