import { beforeEach, describe, expect, it } from 'vitest';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { advance, FakeApi, useFakeClock } from '../../support/fake-api.ts';
import { EVENTS, leaderOn } from '../../support/fake-controller.ts';

useFakeClock();

const STATE = `${PATHS.states}/a`;
const desired = { hash: 'new', profiles: [] };
const turn = { id: 't1', verifyTimeoutMs: 60_000 };
const trial = { id: 'trial-1', turn: 't1', fields: ['maxPods'] };
const configzOf = (node: string) => `${PATHS.nodes}/${node}/proxy/configz`;

let api: FakeApi;
let leader: Awaited<ReturnType<typeof leaderOn>>;
const cached = (name = 'a') => leader.cache.states.items.get(name)!;
const giveTurn = (): any => ({ kind: 'write-spec', state: cached(), spec: { desired, turn } });

beforeEach(async () => {
  api = new FakeApi();
  api.put(STATE, { spec: { desired }, status: { trial } });
  api.put(configzOf('a'), { kubeletconfig: { maxPods: 50 } });
  leader = await leaderOn(api);
});

it('records a denied patch of a Node, announces it once, and forgets it once the patch is allowed', async () => {
  const node = api.put(`${PATHS.nodes}/a`, {});
  const action: any = { kind: 'patch-node', node, patch: { spec: { taints: [] } } };
  const denial = () => api.at(STATE).metadata.annotations?.['nodetailor.dev/node-patch-denied'];
  api.inject(`PATCH ${PATHS.nodes}/a`, 403, 2);
  for (const waitMs of [0, 1000, 20_000]) {
    await advance(waitMs);
    await leader.nodes.reconcile([action]);
  }
  expect(api.count(`PATCH ${PATHS.nodes}/a`)).toBe(2);
  expect(denial()).toBe('HTTP 403');
  expect(api.under(EVENTS)).toMatchObject([{ reason: 'NodePatchDenied', type: 'Warning' }]);

  await advance(20_000);
  await leader.nodes.reconcile([action]);
  expect(denial()).toBeUndefined();
});

it('does not record the denial of an optional patch, or ask again soon', async () => {
  const node = api.put(`${PATHS.nodes}/a`, {});
  api.inject(`PATCH ${PATHS.nodes}/a`, 403, 2);
  for (const waitMs of [0, 60_000]) {
    await advance(waitMs);
    await leader.nodes.reconcile([{ kind: 'patch-node', node, patch: { spec: { taints: [] } }, isOptional: true }]);
  }
  expect(api.count(`PATCH ${PATHS.nodes}/a`)).toBe(1);
  expect(api.at(STATE).metadata.annotations).toBeUndefined();
});

describe('a write', () => {
  it('is in the cache before any watch reports it', async () => {
    await leader.nodes.reconcile([giveTurn()]);
    expect(cached().spec.turn).toEqual(turn);
  });

  it('does not land on an object that changed after the decision, and that is no error', async () => {
    const action = giveTurn();
    api.edit(STATE, { status: { trouble: 'disk' } });
    await leader.nodes.reconcile([action]);
    expect(api.at(STATE).spec.turn).toBeUndefined();
    expect(await leader.errors()).toBe(0);
  });

  it('is read back after a lost answer, and the next decision waits until that works', async () => {
    api.inject(`PATCH ${STATE}`, 'lost');
    await leader.nodes.reconcile([giveTurn()]);
    expect(cached().spec.turn).toBeUndefined();
    expect(await leader.errors()).toBe(1);

    api.inject(`GET ${STATE}`, 'down');
    await expect(leader.nodes.refreshUnconfirmed()).rejects.toThrow('connection refused');
    await leader.nodes.refreshUnconfirmed();
    expect(cached().spec.turn).toEqual(turn);
  });

  it('that fails does not hold up those for other nodes', async () => {
    const node = { metadata: { name: 'b', uid: 'uid-b' } };
    api.inject(`PATCH ${STATE}`, 500);
    await leader.nodes.reconcile([giveTurn(), { kind: 'create-state', node, spec: { desired } } as any]);
    expect(api.at(`${PATHS.states}/b`).metadata.ownerReferences).toMatchObject([{ kind: 'Node', uid: 'uid-b' }]);
  });

  it('does not delete a NodeState that changed after the decision', async () => {
    api.edit(STATE, { status: { trouble: 'disk' } });
    await leader.nodes.reconcile([{ kind: 'delete-state', state: cached() }]);
    expect(api.at(STATE)).toBeDefined();

    await leader.nodes.refreshUnconfirmed();
    await leader.nodes.reconcile([{ kind: 'delete-state', state: cached() }]);
    expect(api.at(STATE)).toBeUndefined();
  });

  it('is not sent once the leadership is lost', async () => {
    leader.resign();
    await leader.nodes.reconcile([giveTurn()]);
    expect(api.count('PATCH')).toBe(0);
  });
});

describe('an async action', () => {
  it('runs once while it is under way, and does not hold up the pass', async () => {
    api.inject(`GET ${configzOf('a')}`, () => new Promise((resolve) => setTimeout(resolve, 5000)));
    for (let pass = 0; pass < 3; pass++) await leader.nodes.reconcile([{ kind: 'verify', state: cached() }]);
    await advance(5000);
    expect(api.count(`GET ${configzOf('a')}`)).toBe(1);
    expect(api.at(STATE).spec.confirmed).toMatchObject({ trial: 'trial-1', config: { maxPods: 50 } });
  });

  it('can run again after it failed', async () => {
    api.inject(`GET ${configzOf('a')}`, 'down');
    for (let pass = 0; pass < 2; pass++) {
      await leader.nodes.reconcile([{ kind: 'verify', state: cached() }]);
      await advance(1000);
    }
    expect(await leader.errors()).toBe(1);
    expect(api.at(STATE).spec.confirmed.trial).toBe('trial-1');
  });

  it('is skipped if the spec has changed since it was decided', async () => {
    const state = cached();
    await leader.nodes.reconcile([giveTurn()]);
    await leader.nodes.reconcile([{ kind: 'verify', state }]);
    await advance();
    expect(api.count(`GET ${configzOf('a')}`)).toBe(0);
  });

  it('that verifies a trial overtakes those that wait in a full queue', async () => {
    const names = Array.from({ length: 40 }, (_, index) => `n${index}`);
    for (const name of names) api.put(`${PATHS.states}/${name}`, { spec: { desired } });
    await leader.cache.load();
    api.inject('GET /api/v1/pods', () => new Promise((resolve) => setTimeout(resolve, 1000)), 40);
    const waits = names.map((name): any => ({ kind: 'await-pods', state: cached(name), permits: {} }));
    api.requests.length = 0;
    await leader.nodes.reconcile([...waits, { kind: 'verify', state: cached() }]);
    await advance(3000);
    const reads = api.requests.filter((request) => request.startsWith('GET'));
    expect(reads.indexOf(`GET ${configzOf('a')}`)).toBe(32);
  });
});

it("records an agent's remark as one Event, which a much later leader does not repeat", async () => {
  const at = new Date().toISOString();
  const result = { turn: 't1', at, outcome: 'committed', message: 'Left /etc/motd as it is.' };
  api.edit(STATE, { spec: { turn, approved: { turn: 't1', at } }, status: { result } });
  await leader.cache.load();
  await leader.nodes.reconcile([]);
  await leader.nodes.reconcile([]);
  await advance(3_600_000);
  await (await leaderOn(api)).nodes.reconcile([]);
  expect(api.under(EVENTS)).toMatchObject([{ reason: 'ChangedWithRemarks', message: result.message }]);
});
