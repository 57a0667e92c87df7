// Tuning and huge pages through the agent's sync, with the real engine and scripts on a fake host with a fake kernel.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { AgentSync } from '../../../src/cluster/agent/sync.ts';
import { sysctlPath } from '../../../src/core/change/steps.ts';
import { SYSCTL_FILE } from '../../../src/core/ensure/host-layout.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { writeUnder } from '../../support/fake-boot.ts';
import type { FakeHost } from '../../support/fake-host/index.ts';
import { contentOf, hasArgument, rebootHost } from '../../support/fake-host/reboots.ts';
import { hostWithPages, pagesOn, POOL } from '../../support/fake-kernel.ts';

const STATE = `${PATHS.states}/a`;
const TUNING = {
  cpu: { reserved: '0', isolated: '1-2', offlined: '3' },
  hugepages: { pages: [{ size: '2M', count: 16 }] },
};

let api: FakeApi;
let fake: FakeHost;
let turns: number;
const status = () => api.at(STATE).status;

beforeEach(() => {
  [api, turns] = [new FakeApi(), 0];
  fake = hostWithPages({ 'sys/devices/system/cpu/present': '0-3\n', 'etc/default/irqbalance': '#IRQBALANCE_ARGS=\n' });
  api.put(STATE, { metadata: { uid: 'state' }, spec: {} });
  vi.spyOn(console, 'log').mockImplementation(() => undefined);
});
afterEach(() => void vi.restoreAllMocks());

async function sync(): Promise<void> {
  const observer: any = { ...fake.observer, beginTrial: () => undefined };
  const agent = new AgentSync((await StateRecord.open(api, 'a'))!, fake.host, observer);
  await fake.runtime.serving(fake.root, () => agent.run(false));
  expect(status().trouble).toBeUndefined();
}

async function desire(hash: string, spec: object | undefined, cost?: string): Promise<void> {
  if (spec) api.put(`${PATHS.revisions}/${hash}`, { data: { spec } });
  const profiles = spec ? [{ name: 'p', revision: hash, content: hash }] : [];
  api.edit(STATE, { spec: { desired: { hash, profiles } } });
  if (cost) {
    const id = `t${++turns}`;
    const reboot = cost === 'reboot' ? { mode: 'Auto', timeoutMs: 600_000 } : undefined;
    const turn = { id, hash, rollouts: ['p/1'], cost, reboot, stableForMs: 0, verifyTimeoutMs: 60_000 };
    api.edit(STATE, { spec: { turn, approved: { turn: id } } });
  }
  await sync();
}

/** As systemd-sysctl does at a boot. */
function applySysctls(): void {
  for (const [, name, value] of (fake.read(SYSCTL_FILE.slice(1)) ?? '').matchAll(/^-?([\w.]+) ?= ?(.*)$/gm)) {
    writeUnder(fake.root, { [sysctlPath(name).slice(1)]: `${value}\n` });
  }
}

/** Reboots into a machine with these CPUs and pages. */
async function bootWith(online: string, pages: number, cpu: string): Promise<void> {
  await rebootHost(fake);
  const checkpoint = { 'var/lib/kubelet/cpu_manager_state': '{"policyName":"static"}' };
  writeUnder(fake.root, { 'sys/devices/system/cpu/online': online, [POOL]: `${pages}\n`, ...checkpoint });
  applySysctls();
  fake.seen.allocatable = { ...fake.seen.allocatable, cpu };
  await sync();
}

it('applies a whole tuning in one reboot, needs another to retune, and takes it back', async () => {
  const old = contentOf(fake);
  await desire('tuned', { tuning: TUNING }, 'reboot');
  await bootWith('0-2', 16, '2');
  expect(status(), fake.read('var/lib/nodetailor/log')).toMatchObject({
    result: { outcome: 'committed' },
    plan: { hasWork: false },
  });
  expect([status().plan.refusal, hasArgument(fake, 'isolcpus=managed_irq,1-2')]).toEqual([undefined, true]);

  await desire('retuned', { tuning: { ...TUNING, globallyDisableIrqLoadBalancing: true } });
  expect(status().plan.cost).toBe('reboot');
  expect(status().plan.rebootReasons).toContain('tune-kernel gets new values, and runs only at boot');

  await desire('none', undefined, 'reboot');
  await bootWith('0-3', 0, '4');
  expect([status().result.outcome, hasArgument(fake, 'hugepages=16')]).toEqual(['committed', false]);
  for (const path of ['etc/default/irqbalance', 'etc/systemd/system/tune-kernel.service']) {
    expect(contentOf(fake)[path]).toBe(old[path]);
  }
});

it.each([
  ['#IRQBALANCE_ARGS=\nIRQBALANCE_BANNED_CPUS="00000004"\n', true],
  ['IRQBALANCE_ARGS=--debug\nIRQBALANCE_BANNED_CPUS=\n', false],
])("takes %j in irqbalance's file for no drift, and loses nothing in a deletion", async (edited, goesBack) => {
  const path = 'etc/default/irqbalance';
  const original = fake.read(path);
  await desire('tuned', { tuning: TUNING }, 'reboot');
  await bootWith('0-2', 16, '2');
  writeUnder(fake.root, { [path]: edited });
  await sync();
  expect(status().plan.hasWork).toBe(false);

  await desire('none', undefined, 'reboot');
  await bootWith('0-3', 0, '4');
  expect([status().result.outcome, fake.read(path)]).toEqual(['committed', goesBack ? original : edited]);
  expect(fake.copies()).toEqual(goesBack ? [] : [original]);
  expect(/copy.*irqbalance|irqbalance.*copy/.test(status().result.message ?? '')).toBe(!goesBack);
});

it('leaves pages that the running kernel lacks to a boot, without failing', async () => {
  const spec = { hugepages: [{ size: '2M', count: 64 }] };
  writeUnder(fake.root, { 'fake/most-pages': '10\n' });
  await desire('pages', spec, 'restart');
  expect(status()).toMatchObject({ result: { outcome: 'dropped', reason: 'outdated' }, plan: { cost: 'reboot' } });
  expect(pagesOn(fake)).toBe(0);

  await desire('pages', spec, 'reboot');
  await bootWith('0-3', 64, '4');
  expect(status()).toMatchObject({ result: { outcome: 'committed' }, plan: { hasWork: false } });
});
