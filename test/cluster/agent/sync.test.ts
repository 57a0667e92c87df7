// The agent's sync on a fake API server. A fake engine hands out one plan that the real engine made for a fake host.
import { beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { AgentSync } from '../../../src/cluster/agent/sync.ts';
import * as watched from '../../../src/cluster/agent/watched.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import * as engine from '../../../src/host/engine.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';
import { FakeHost } from '../../support/fake-host/index.ts';

useFakeClock();

const STATE = `${PATHS.states}/a`;
const spec = { kubelet: { config: { maxPods: 50 } } };
const desired = { hash: 'new', profiles: [{ name: 'p', revision: 'p-1', content: 'c' }] };
const turn = { id: 't1', hash: 'new', rollouts: ['p/1'], cost: 'restart', stableForMs: 0, verifyTimeoutMs: 60_000 };
const UNVERIFIED = { result: 'restored', cause: 'not-verified', reason: 'The change was undone.' };

let plan: engine.Plan;
let api: FakeApi;
let node: { isChanged: boolean; attempts: number; outcome: any; sawOutage: boolean };
const status = () => api.at(STATE).status;

async function sync(mayHaveBeenInterrupted = false) {
  const observer: any = { sawOutage: node.sawOutage, beginTrial: () => undefined };
  const host: any = { read: (path: string) => (path.startsWith('/proc/') ? 'boot' : undefined), stat: () => undefined };
  return finish(new AgentSync((await StateRecord.open(api, 'a'))!, host, observer).run(mayHaveBeenInterrupted));
}

beforeAll(async () => {
  await FakeHost.create().apply(spec, { mayChange: (made) => !(plan = made) });
});

beforeEach(() => {
  api = new FakeApi();
  api.put(`${PATHS.revisions}/p-1`, { data: { spec } });
  api.put(STATE, { spec: { desired, turn, approved: { turn: 't1' } } });
  node = { isChanged: false, attempts: 0, outcome: { result: 'committed' }, sawOutage: false };
  vi.spyOn(console, 'log').mockImplementation(() => undefined);
  vi.spyOn(watched, 'watchedOn').mockReturnValue({ files: [], values: [] });
  vi.spyOn(engine, 'reconcile').mockImplementation(async (_host, _observer, request) => {
    const mayChange = request.mayChange(plan);
    if (node.isChanged) return { result: 'unchanged' };
    if (!mayChange) return { result: 'has-work' };
    node.attempts++;
    node.isChanged = node.outcome.result === 'committed';
    return node.outcome;
  });
});

it('only plans until this very turn is approved', async () => {
  api.edit(STATE, { spec: { approved: { turn: 't0' } } });
  await sync();
  expect(node.attempts).toBe(0);
  expect(status().plan).toMatchObject({ hash: 'new', hasWork: true, cost: 'restart' });
  expect(status().applied).toBeUndefined();
});

it('reports drift under a revision that it refuses, and repairs it without taking that revision', async () => {
  const applied = { hash: 'old', profiles: [{ name: 'p', revision: 'p-0', content: 'b' }] };
  api.put(`${PATHS.revisions}/p-0`, { data: { spec: {} } });
  api.put(STATE, { spec: { desired }, status: { applied } });
  const ofOld = vi.mocked(engine.reconcile).getMockImplementation()!;
  vi.mocked(engine.reconcile).mockImplementation(async (host, observer, request: any) =>
    request.profiles()[0].spec.value.kubelet ? { result: 'refused', reason: 'no' } : ofOld(host, observer, request),
  );
  await sync();
  expect(status()).toMatchObject({ plan: { hash: 'new', refusal: 'no' }, drift: { hash: 'old', hasWork: true } });

  api.edit(STATE, { spec: { turn: { ...turn, hash: 'old', rollouts: ['p/repair'] }, approved: { turn: 't1' } } });
  await sync();
  expect(node.attempts).toBe(1);
  expect(status()).toMatchObject({ applied, plan: { refusal: 'no' }, result: { outcome: 'committed' } });
  expect(status().drift).toBeUndefined();
});

it('reports the result and the new plan in one write', async () => {
  await sync();
  expect(api.count('PATCH')).toBe(1);
  expect(status()).toMatchObject({ applied: desired, plan: { hasWork: false }, result: { outcome: 'committed' } });
});

it.each([
  ['costs more than was approved', { cost: 'none' }],
  ['is for another configuration', { hash: 'old' }],
  ['was given to a node that was down, and is back', { skips: 'down' }],
])('drops a turn that %s', async (_name, change) => {
  api.edit(STATE, { spec: { turn: change } });
  await sync();
  expect(node.attempts).toBe(0);
  expect(status().result).toMatchObject({ outcome: 'dropped', reason: 'outdated' });
});

it.each(['down', 'lost'] as const)(
  'reports a failure through an outage (%s), and never tries it again',
  async (fault) => {
    node.outcome = UNVERIFIED;
    api.inject('PATCH', fault, 5);
    await sync();
    await sync(true);
    expect(node.attempts).toBe(1);
    expect(status().result).toMatchObject({ turn: 't1', outcome: 'restored', message: UNVERIFIED.reason });
    expect(status().applied).toBeUndefined();
  },
);

it('changes nothing while a revision cannot be read, and goes on when it can', async () => {
  api.inject(`GET ${PATHS.revisions}`, 500);
  expect((await sync()).againInMs).toBe(5000);
  expect(node.attempts).toBe(0);
  expect(status().trouble).toBe('HTTP 500');
  await sync();
  expect(status().trouble).toBeUndefined();
  expect(status().result.outcome).toBe('committed');
});

describe('after a restart', () => {
  it('counts the interruption once, even if the answer is lost, and withdraws the old trial', async () => {
    api.edit(STATE, { status: { trial: { id: 'old', turn: 't1', fields: [] } } });
    api.inject('PATCH', 'lost');
    api.inject(`GET ${PATHS.revisions}`, 500);
    await sync(true);
    expect(status().interrupted).toEqual({ turn: 't1', times: 1 });
    expect(status().trial).toBeUndefined();
  });

  it('gives up at the third interruption', async () => {
    api.edit(STATE, { status: { interrupted: { turn: 't1', times: 2 } } });
    await sync(true);
    expect(node.attempts).toBe(0);
    expect(status().result).toMatchObject({ outcome: 'restored', reason: 'interrupted' });
  });

  it('reports a change that had committed, without making it again', async () => {
    api.edit(STATE, { status: { interrupted: { turn: 't1', times: 2 } } });
    node.isChanged = true;
    await sync(true);
    expect(node.attempts).toBe(0);
    expect(status()).toMatchObject({ applied: desired, result: { outcome: 'committed' } });
  });
});

describe('a trial that fails during an outage', () => {
  it('is made three times at most, whatever its message says', async () => {
    node.sawOutage = true;
    node.outcome = { ...UNVERIFIED, reason: 'A log line says that the kubelet exited.' };
    for (let pass = 0; pass < 5; pass++) await sync();
    expect(node.attempts).toBe(3);
    expect(status().result.outcome).toBe('restored');
  });

  it('is final if the kubelet exited', async () => {
    node.sawOutage = true;
    node.outcome = { ...UNVERIFIED, cause: 'kubelet-exited' };
    await sync();
    expect(status().result).toMatchObject({ outcome: 'restored', reason: 'kubelet-exited' });
  });
});

it("plans the live profile's taint in place of a kept profile's", async () => {
  const kept = { name: 'z-old', revision: 'z-1', content: 'z', kept: true };
  api.put(`${PATHS.revisions}/z-1`, { data: { spec: { dedicatedTo: ['example.com/old'] } } });
  api.put(`${PATHS.revisions}/p-1`, { data: { spec: { dedicatedTo: ['example.com/new'] } } });
  const both = { hash: 'new', profiles: [...desired.profiles, kept] };
  api.put(STATE, { spec: { desired: both }, status: { applied: { hash: 'old', profiles: [kept] } } });
  await sync();
  expect(status().plan.summary).toContain('add the taint example.com/new:NoSchedule');
  expect(status().plan.summary).toContain('remove the taint example.com/old:NoSchedule');
});
