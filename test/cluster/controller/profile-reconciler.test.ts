import { beforeEach, expect, it } from 'vitest';
import { decide } from '../../../src/core/rollout/decide.ts';
import { EXPIRY_ANNOTATION, FINALIZER, PATHS } from '../../../src/core/rollout/names.ts';
import { advance, FakeApi, useFakeClock } from '../../support/fake-api.ts';
import { EVENTS, leaderOn } from '../../support/fake-controller.ts';

useFakeClock();

const PROFILE = `${PATHS.profiles}/p`;
const spec = { nodeSelector: { matchLabels: { pool: 'a' } }, kubelet: { config: { maxPods: 50 } } };

let api: FakeApi;
let leader: Awaited<ReturnType<typeof leaderOn>>;
const passOnCache = () => leader.profiles.reconcile(decide(leader.cache.fleet, Date.now()).budgets);

async function passes(count: number): Promise<boolean> {
  let isAtRest = false;
  for (let pass = 0; pass < count; pass++) {
    await leader.cache.load();
    isAtRest = await passOnCache();
    await advance(3000);
  }
  return isAtRest;
}

beforeEach(async () => {
  api = new FakeApi();
  api.put(PROFILE, { spec });
  leader = await leaderOn(api);
});

it('adds the finalizer before it stores a revision', async () => {
  await passes(1);
  expect(api.at(PROFILE).metadata.finalizers).toEqual([FINALIZER]);
  expect(api.under(PATHS.revisions)).toEqual([]);
});

it("does not overwrite another controller's new finalizer", async () => {
  api.edit(PROFILE, { metadata: { finalizers: ['example.com/other'] } });
  await passOnCache();
  await passes(1);
  expect(api.at(PROFILE).metadata.finalizers).toEqual(['example.com/other', FINALIZER]);
  expect(await leader.errors()).toBe(0);
});

it('stores one revision when the answer is lost and the cache is behind', async () => {
  api.inject(`POST ${PATHS.revisions}`, 'lost');
  await passes(2);
  await passOnCache();
  await passes(2);
  expect(api.count(`POST ${PATHS.revisions}`)).toBe(2);
  expect(api.under(PATHS.revisions)).toHaveLength(1);
  expect(api.at(PROFILE).status.revision).toBe(1);
});

it('does not write a status that was decided on an older profile', async () => {
  await passes(2);
  await leader.cache.load();
  api.edit(PROFILE, { spec: { rollout: { paused: true } } });
  expect(await passOnCache()).toBe(false);
  expect(api.at(PROFILE).status).toBeUndefined();
});

it('writes nothing after a restart, once the status is right', async () => {
  await passes(5);
  const events = api.under(EVENTS);
  api.requests.length = 0;
  leader = await leaderOn(api);
  await passes(2);
  expect(api.requests.filter((request) => !request.startsWith('GET'))).toEqual([]);
  expect(events.filter(({ reason }) => reason === 'NewRevision')).toHaveLength(1);
});

it('goes on to the next profile when one cannot be written', async () => {
  api.put(`${PATHS.profiles}/q`, { spec });
  api.inject(`PATCH ${PROFILE}`, 500);
  expect(await passes(1)).toBe(false);
  expect(api.at(`${PATHS.profiles}/q`).metadata.finalizers).toEqual([FINALIZER]);
  expect(await leader.errors()).toBe(1);
});

it('does not delete a profile whose expiry was put off after the decision', async () => {
  api.edit(PROFILE, { metadata: { annotations: { [EXPIRY_ANNOTATION]: '2029-01-01T00:00:00Z' } } });
  await leader.cache.load();
  api.edit(PROFILE, { metadata: { annotations: { [EXPIRY_ANNOTATION]: '2030-01-01T00:01:00Z' } } });
  await passOnCache();
  expect(api.at(PROFILE)).toBeDefined();

  await advance(61_000);
  await passes(1);
  expect(api.at(PROFILE)).toBeUndefined();
});

it('keeps a deleted profile for as long as a node has its settings', async () => {
  await passes(3);
  const { metadata: node } = api.put(`${PATHS.nodes}/a`, { metadata: { labels: { pool: 'a' } }, spec: {}, status: {} });
  await leader.cache.load();
  await leader.nodes.reconcile(decide(leader.cache.fleet, Date.now()).actions);
  const state = `${PATHS.states}/${node.name}`;
  api.edit(state, { status: { applied: api.at(state).spec.desired } });
  await api.delete(PROFILE);
  await passes(2);
  expect(api.at(PROFILE).metadata.finalizers).toEqual([FINALIZER]);

  await api.delete(state);
  await api.delete(`${PATHS.nodes}/a`);
  await passes(2);
  expect(api.at(PROFILE)).toBeUndefined();
});
