import { beforeEach, expect, it } from 'vitest';
import { decide } from '../../../src/core/rollout/decide.ts';
import { PATHS, REREAD_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { advance, FakeApi, useFakeClock } from '../../support/fake-api.ts';
import { leaderOn } from '../../support/fake-controller.ts';

useFakeClock();

const PROFILE = `${PATHS.profiles}/p`;
const RBAC = '/apis/rbac.authorization.k8s.io/v1/namespaces/nodetailor';
const [ROLE, BINDING] = ['roles', 'rolebindings'].map((kind) => `${RBAC}/${kind}/nodetailor-agent-values`);
const files = [{ path: '/etc/example', contentFrom: { secretKeyRef: { name: 's', key: 'k' } } }];

let api: FakeApi;
let leader: Awaited<ReturnType<typeof leaderOn>>;
const rotate = (value: string) => api.put(`${PATHS.secrets}/s`, { data: { k: btoa(value), other: btoa('unused') } });
const copies = () => api.under(PATHS.secrets).filter(({ immutable }) => immutable);
const valuesOf = ({ data }: any) => Object.values(JSON.parse(atob(data['values.json'])));
const writes = () => api.requests.filter((request) => !request.startsWith('GET')).length;

async function passOnCache(): Promise<void> {
  await leader.values.rereadIfAsked();
  const { budgets } = decide(leader.cache.fleet, Date.now());
  const isAtRest = await leader.profiles.reconcile(budgets);
  await leader.values.grantToAgents(budgets.map(({ rollout }) => rollout));
  if (isAtRest) await leader.profiles.pruneRevisions().then(() => leader.values.prune());
  await advance(3000);
}

async function passes(count: number): Promise<void> {
  for (let pass = 0; pass < count; pass++) {
    await leader.cache.load();
    await passOnCache();
  }
}

beforeEach(async () => {
  api = new FakeApi();
  api.put(PROFILE, { spec: { nodeSelector: { matchLabels: { pool: 'a' } }, files } });
  rotate('one');
  leader = await leaderOn(api);
});

it('copies only what is referred to, lets agents read only that, and then writes nothing', async () => {
  await passes(4);
  const [copy] = copies();
  expect(valuesOf(copy)).toEqual(['one']);
  expect(api.at(ROLE).rules).toEqual([
    { verbs: ['get'], apiGroups: [''], resources: ['secrets'], resourceNames: [copy.metadata.name] },
  ]);
  const before = writes();
  api.edit(`${PATHS.secrets}/s`, { metadata: { labels: { a: 'b' } }, data: { other: btoa('new') } });
  await advance(120_000);
  leader = await leaderOn(api);
  await passes(3);
  expect([writes(), await leader.errors()]).toEqual([before, 0]);
});

it.each([`POST ${PATHS.secrets}`, `POST ${PATHS.revisions}`])('gets over a lost answer to %s', async (request) => {
  api.inject(request, 'lost');
  await passes(2);
  await passOnCache();
  await passes(2);
  expect([api.under(PATHS.revisions).length, copies().map(valuesOf)]).toEqual([1, [['one']]]);
});

it('replaces a copy whose revision was never stored', async () => {
  api.inject(`POST ${PATHS.revisions}`, 'down');
  await passes(2);
  rotate('two');
  await passes(2);
  expect([api.under(PATHS.revisions).length, copies().map(valuesOf)]).toEqual([1, [['two']]]);
});

it('stores no revision without its copy', async () => {
  api.inject(`POST ${PATHS.secrets}`, 403, 10);
  await passes(4);
  expect(api.under(PATHS.revisions)).toEqual([]);
});

it('answers a request to read again only with what it has read since', async () => {
  await passes(4);
  rotate('two');
  api.edit(PROFILE, { metadata: { annotations: { [REREAD_ANNOTATION]: 'now' } } });
  await leader.cache.profiles.load();
  await passOnCache();
  await passOnCache();
  expect(api.at(PROFILE).status).toMatchObject({ revision: 2, references: { reread: 'now' } });
});

it('puts back a Role that was widened, and a binding that was deleted', async () => {
  await passes(4);
  const [{ rules }, { subjects }] = [api.at(ROLE), api.at(BINDING)];
  api.edit(ROLE, { rules: [{ ...rules[0], resourceNames: [] }] });
  await api.delete(BINDING);
  await advance(60_000);
  await passes(1);
  expect([api.at(ROLE).rules, api.at(BINDING).subjects]).toEqual([rules, subjects]);
});

it('deletes the copies and the Role with the last profile, and no other Secret', async () => {
  await passes(4);
  await api.delete(PROFILE);
  await passes(3);
  expect([api.under(PATHS.secrets).map(({ metadata }) => metadata.name), api.at(ROLE)]).toEqual([['s'], undefined]);
});
