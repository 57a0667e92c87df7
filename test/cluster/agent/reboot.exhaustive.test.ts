// The agent's sync across reboots, with the real engine and scripts on a fake host, a fake GRUB and a fake API server.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { AgentSync } from '../../../src/cluster/agent/sync.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { until } from '../../../src/kube/retry.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { writeUnder } from '../../support/fake-boot.ts';
import type { FakeHost } from '../../support/fake-host/index.ts';
import {
  boot,
  bootableHost,
  contentOf,
  hasArgument,
  rebootHost,
  shutDown,
  startKernel,
  startServices,
  wantsReboot,
} from '../../support/fake-host/reboots.ts';

const STATE = `${PATHS.states}/a`;
const SPEC = {
  kernelArguments: ['one=1'],
  kubelet: { config: { maxPods: 50 } },
  files: [{ path: '/etc/theirs.conf', content: 'new' }],
};

let api: FakeApi;
let fake: FakeHost;
let old: Record<string, string>;
let turns: number;
const status = () => api.at(STATE).status;

beforeEach(() => {
  [api, fake, turns] = [new FakeApi(), bootableHost(), 0];
  old = contentOf(fake);
  api.put(STATE, { metadata: { uid: 'state' }, spec: {} });
  vi.spyOn(console, 'log').mockImplementation(() => undefined);
});

function desire(hash: string, spec: object | undefined): void {
  if (spec) api.put(`${PATHS.revisions}/${hash}`, { data: { spec } });
  const profiles = spec ? [{ name: 'p', revision: hash, content: hash }] : [];
  api.edit(STATE, { spec: { desired: { hash, profiles } } });
}

function approve(hash: string, spec: object | undefined, mode = 'Auto'): void {
  desire(hash, spec);
  const id = `t${++turns}`;
  const reboot = { mode, timeoutMs: 600_000, withdrawn: false };
  const turn = { id, hash, rollouts: ['p/1'], cost: 'reboot', reboot, stableForMs: 0, verifyTimeoutMs: 20_000 };
  api.edit(STATE, { spec: { turn, approved: { turn: id } } });
}

async function sync(isNewAgent = false): Promise<void> {
  const observer: any = { ...fake.observer, beginTrial: () => undefined };
  const agent = new AgentSync((await StateRecord.open(api, 'a'))!, fake.host, observer);
  await fake.runtime.serving(fake.root, () => agent.run(isNewAgent));
  expect(status().trouble).toBeUndefined();
}

async function intoTrialBoot(spec: object = SPEC): Promise<void> {
  approve('new', spec);
  await sync();
  expect(await rebootHost(fake)).toBe(1);
  expect(hasArgument(fake, 'one=1')).toBe(true);
}

async function expectFallback(words: string): Promise<void> {
  await sync(true);
  expect(status().result).toMatchObject({ outcome: 'restored', reason: 'fell-back' });
  expect(status().result.message).toContain(words);
  expect(status().reboot).toBeUndefined();
  expect([hasArgument(fake, 'one=1'), wantsReboot(fake)]).toEqual([false, false]);
  expect(contentOf(fake)).toEqual(old);
}

describe('Auto', () => {
  it('changes nothing before the shutdown, keeps a good boot, and goes back on a delete', async () => {
    approve('new', SPEC);
    await sync();
    expect([status().reboot.step, status().result, wantsReboot(fake)]).toEqual(['rebooting', undefined, true]);
    expect(contentOf(fake)).toEqual(old);

    expect(await rebootHost(fake)).toBe(1);
    await sync(true);
    expect(status()).toMatchObject({ result: { outcome: 'committed' }, applied: { hash: 'new' } });
    expect([status().plan.hasWork, status().reboot, status().interrupted]).toEqual([false, undefined, undefined]);
    expect(await rebootHost(fake)).toBe(1);
    expect([hasArgument(fake, 'one=1'), hasArgument(fake, 'panic=10')]).toEqual([true, false]);
    expect([fake.read('etc/theirs.conf'), fake.kubeletConfig().maxPods]).toEqual(['new', 50]);

    approve('none', undefined);
    await sync(true);
    await rebootHost(fake);
    await sync(true);
    expect(status().result).toMatchObject({ turn: 't2', outcome: 'committed' });
    await rebootHost(fake);
    expect(hasArgument(fake, 'one=1')).toBe(false);
    // The fake kubelet writes no checkpoint.
    expect({ ...contentOf(fake), 'var/lib/kubelet/cpu_manager_state': '' }).toEqual({
      ...old,
      'var/lib/kubelet/cpu_manager_state': '',
    });
    expect(existsSync(`${fake.root}/var/lib/nodetailor`)).toBe(false);
    expect(readdirSync(`${fake.root}/boot/grub`)).toEqual(['grub.cfg', 'grubenv']);
  });

  it.each(['approved', 'rebooted first', 'taken back'])('prepares ahead of a turn that is then %s', async (next) => {
    desire('new', SPEC);
    await sync();
    expect(status().plan.needsPreparing).toBe(true);
    approve('new', SPEC);
    api.edit(STATE, { spec: { approved: { turn: 'none' } } });
    await sync();
    const id = fake.read('var/lib/nodetailor/waiting/boot');
    expect([status().plan.needsPreparing, wantsReboot(fake), id === undefined]).toEqual([undefined, false, false]);
    if (next === 'approved') api.edit(STATE, { spec: { approved: { turn: 't1' } } });
    if (next === 'taken back') api.edit(STATE, { spec: { turn: { gaveUpAt: '2026-01-01T00:00:00Z' } } });
    if (next !== 'rebooted first') await sync();
    expect(fake.read('var/lib/nodetailor/waiting/boot')).toBe(next === 'taken back' ? undefined : id);
    await rebootHost(fake);
    expect(hasArgument(fake, 'one=1')).toBe(next === 'approved');
    await sync(true);
    expect(status().result?.outcome).toBe(next === 'approved' ? 'committed' : undefined);
  });

  it('does not reboot if that is withdrawn while it stages', async () => {
    approve('new', SPEC);
    fake.observer.isReachable = async () => {
      api.edit(STATE, { spec: { turn: { reboot: { withdrawn: true } } } });
      return true;
    };
    await sync();
    expect([status().result.outcome, wantsReboot(fake)]).toEqual(['dropped', false]);
    await rebootHost(fake);
    expect(hasArgument(fake, 'one=1')).toBe(false);
  });

  it('leaves the change alone while the kubelet delays the shutdown', async () => {
    approve('new', SPEC);
    await sync();
    desire('newer', { ...SPEC, kernelArguments: ['two=2'] });
    await sync();
    expect([status().reboot.step, status().result]).toEqual(['rebooting', undefined]);
  });

  it.each([
    ['local-fs-pre.target systemd-fsck@vdb.service', 'Before=sysinit.target'],
    ['local-fs-pre.target cloud-init.service', 'Before=kubelet.service'],
    ['network-online.target', 'Before=kubelet.service'],
  ])('with a mount that comes after %s, has a boot unit with %s', async (after, order) => {
    writeUnder(fake.root, { 'fake/mounts-after': after });
    approve('new', SPEC);
    await sync();
    await shutDown(fake);
    const unit = fake.read('etc/systemd/system/nodetailor-restore.service');
    expect(unit?.match(/^Before=\S+/m)?.[0]).toBe(order);
    expect(unit).toContain('RequiresMountsFor=/var/lib/kubelet\n');
  });

  it('finishes the trial of its turn, though another revision is wanted by then', async () => {
    await intoTrialBoot();
    desire('newer', { ...SPEC, kernelArguments: ['two=2'] });
    await sync(true);
    expect(status()).toMatchObject({
      result: { outcome: 'committed' },
      applied: { hash: 'new' },
      plan: { hash: 'newer', cost: 'reboot' },
    });
  });

  it('reports a failed check only once the node is old again', async () => {
    await intoTrialBoot();
    const working = { ...fake.observer };
    fake.observer.testPod = async () => ({ result: 'broken', reason: 'no pod starts' });
    await sync(true);
    await sync();
    expect([status().reboot.step, status().result, wantsReboot(fake)]).toEqual(['falling-back', undefined, true]);
    Object.assign(fake.observer, working);
    expect(await rebootHost(fake)).toBe(1);
    await expectFallback('because no pod starts');
  });

  it('falls back from a panic, and boots once more if early files were new', async () => {
    approve('new', SPEC);
    await sync();
    await shutDown(fake);
    expect(startKernel(fake)).toContain('one=1');
    expect(await boot(fake)).toBe(2);
    await expectFallback('ended before its services started');
  });

  it('needs no further boot if only the arguments and the kubelet were new', async () => {
    approve('new', { ...SPEC, files: [] });
    await sync();
    await shutDown(fake);
    startKernel(fake);
    expect(await boot(fake)).toBe(1);
    await expectFallback('a kernel panic');
  });

  it('falls back at the deadline with no agent', async () => {
    await intoTrialBoot();
    await until(() => fake.read('run/nodetailor/on-trial') !== undefined, 20_000, { pauseMs: 20 });
    await fake.shell('echo "595.00 1.00" >proc/fresh && mv proc/fresh proc/uptime');
    await until(() => wantsReboot(fake), 20_000, { pauseMs: 20 });
    expect(await rebootHost(fake)).toBe(1);
    await expectFallback('not confirmed within 600 s: the kubelet ran, but the agent did not come back');
  });

  it('falls back early from a kubelet that keeps exiting, with its last words', async () => {
    // Each look at this kubelet finds another run of it that has ended, 15 s later.
    const crashing = `#!/bin/sh
root=$NODETAILOR_ROOT
case $* in
  *'InvocationID -- kubelet.service')
    IFS=. read -r now _ <"$root/proc/uptime"
    echo "$((now + 15)).00 1.00" >"$root/proc/uptime" && echo "run-$now" ;;
  *'MainPID -- kubelet.service') echo 0 ;;
  *'SubState -- kubelet.service') echo auto-restart ;;
  is-active*) echo active ;;
  *) exec "$root/bin/systemctl" "$@" ;;
esac
`;
    writeUnder(fake.root, { 'crashing/systemctl': crashing }, 0o755);
    approve('new', SPEC);
    await sync();
    await shutDown(fake);
    startKernel(fake);
    await fake.shell('restore boot', { PATH: `${fake.root}/crashing:${fake.env.PATH}`, NODETAILOR_PAUSE: '0' });
    await until(() => wantsReboot(fake), 20_000, { pauseMs: 20 });
    expect(fake.read('proc/uptime')).toBe('95.00 1.00\n');
    expect(await rebootHost(fake)).toBe(1);
    await expectFallback('the kubelet kept exiting in the new boot: "command failed" err="a fatal value"');
  });

  it('falls back if somebody reboots the trial boot', async () => {
    await intoTrialBoot();
    expect(await rebootHost(fake)).toBe(1);
    await expectFallback('was shut down');
  });

  it('says so if the boot loader does not take the trial', async () => {
    approve('new', SPEC);
    await sync();
    await shutDown(fake);
    startKernel(fake, { canSave: false });
    await startServices(fake);
    await rebootHost(fake);
    await expectFallback('the boot loader did not start the trial boot');
  });

  it('falls back from a boot that no turn waits for', async () => {
    await intoTrialBoot();
    api.edit(STATE, { spec: { approved: { turn: 'another' } } });
    await sync(true);
    await rebootHost(fake);
    await sync(true);
    expect([hasArgument(fake, 'one=1'), contentOf(fake)]).toEqual([false, old]);
  });

  it('keeps other agents off a boot that is on trial', async () => {
    await intoTrialBoot();
    expect(await fake.apply({ kubelet: { config: { maxPods: 9 } } })).toEqual({ result: 'busy' });
    await sync(true);
    expect(status().result.outcome).toBe('committed');
  });

  it('is refused, with nothing left behind, if the node may not reboot', async () => {
    writeUnder(fake.root, { 'fake/inhibited': '' });
    approve('new', SPEC);
    await sync();
    expect(status().result).toMatchObject({ outcome: 'refused', message: expect.stringContaining('inhibited') });
    await rebootHost(fake);
    expect([hasArgument(fake, 'one=1'), contentOf(fake)]).toEqual([false, old]);
  });

  it('does not reboot again if the shutdown was cut short', async () => {
    approve('new', SPEC);
    await sync();
    let reboots = 0;
    for (; wantsReboot(fake) && reboots < 5; reboots++) {
      await boot(fake);
      await sync(true);
    }
    expect(reboots).toBe(1);
    expect(status().result).toMatchObject({ outcome: 'restored', reason: 'fell-back' });
    expect(contentOf(fake)).toEqual(old);
  });
});

describe('Signal', () => {
  const isSignalled = () => fake.read('run/reboot-required') !== undefined;
  const trialId = () => fake.read('var/lib/nodetailor/waiting/boot');

  it('waits through restarts of its agent, and shares one reboot with a later change', async () => {
    approve('new', SPEC, 'Signal');
    await sync();
    const id = trialId();
    for (let restarts = 0; restarts < 3; restarts++) await sync(true);
    expect([isSignalled(), wantsReboot(fake), trialId()]).toEqual([true, false, id]);
    expect([status().reboot.step, status().result, contentOf(fake)]).toEqual(['signalled', undefined, old]);

    const newer = { ...SPEC, kernelArguments: ['one=1', 'two=2'] };
    desire('newer', newer);
    await sync();
    expect([status().result.outcome, isSignalled()]).toEqual(['dropped', false]);
    approve('newer', newer, 'Signal');
    await sync();
    expect(await rebootHost(fake)).toBe(1);
    await sync(true);
    expect([status().applied.hash, hasArgument(fake, 'two=2')]).toEqual(['newer', true]);
  });

  it("withdraws, and leaves somebody else's request for a reboot", async () => {
    writeUnder(fake.root, { 'run/reboot-required': 'apt' });
    approve('new', SPEC, 'Signal');
    await sync();
    api.edit(STATE, { spec: { turn: { reboot: { withdrawn: true } } } });
    await sync();
    expect([status().result.outcome, fake.read('run/reboot-required')]).toEqual(['dropped', 'apt']);
    await rebootHost(fake);
    expect([hasArgument(fake, 'one=1'), contentOf(fake)]).toEqual([false, old]);
  });

  it.each([true, false])('after 30 days, tries the boot only if an agent is still there: %s', async (hasAgent) => {
    approve('new', SPEC, 'Signal');
    await sync();
    writeUnder(fake.root, { 'proc/uptime': '2592000.00 1.00\n' });
    if (hasAgent) await sync();
    await shutDown(fake);
    expect(startKernel(fake).includes('one=1')).toBe(hasAgent);
  });

  it('stages again after a loss of power, and after the node has changed', async () => {
    approve('new', SPEC, 'Signal');
    await sync();
    await boot(fake);
    expect(contentOf(fake)).toEqual(old);
    await sync(true);
    const id = trialId();
    rmSync(`${fake.root}/etc/theirs.conf`);
    await sync();
    expect([isSignalled(), trialId() === id]).toEqual([true, false]);
    await rebootHost(fake);
    await sync(true);
    expect(status().result.outcome).toBe('committed');
  });

  it('tries no boot with a kernel that came meanwhile, and asks again under that kernel', async () => {
    approve('new', SPEC, 'Signal');
    await sync();
    writeUnder(fake.root, { 'boot/vmlinuz-6.1.0-2': '' });
    await fake.shell('grub-mkconfig -o boot/grub/grub.cfg');
    expect(await rebootHost(fake)).toBe(1);
    expect([hasArgument(fake, 'one=1'), contentOf(fake)]).toEqual([false, old]);
    await sync(true);
    expect([isSignalled(), status().result]).toEqual([true, undefined]);
  });
});

describe('restore.sh by hand', () => {
  it.each(['waiting', 'on trial', 'kept'])('undoes a change that is %s, and reboots nothing', async (when) => {
    approve('new', SPEC, 'Signal');
    await sync();
    if (when !== 'waiting') await rebootHost(fake);
    if (when === 'kept') await sync(true);
    await fake.shell('restore >said');
    expect(wantsReboot(fake)).toBe(false);
    expect(fake.read('said')?.includes('Reboot it')).toBe(when !== 'waiting');
    expect([fake.read('etc/theirs.conf'), fake.kubeletConfig().maxPods]).toEqual(['old', 110]);
    expect(fake.read('fake/at-shutdown')?.includes('cpu_manager_state') ?? false).toBe(when === 'kept');
    expect(await rebootHost(fake)).toBe(1);
    expect([hasArgument(fake, 'one=1'), existsSync(`${fake.root}/var/lib/nodetailor`)]).toEqual([false, false]);
  });
});
