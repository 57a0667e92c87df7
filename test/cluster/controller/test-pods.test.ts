// The controller's test pods, on a fake API server whose fake kubelet ends each pod at once.
import { beforeEach, expect, it } from 'vitest';
import { runAsyncAction } from '../../../src/cluster/controller/async-actions.ts';
import { TestPods } from '../../../src/cluster/controller/test-pods.ts';
import { podsOn } from '../../../src/kube/node.ts';
import { advance, FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

const PODS = '/api/v1/namespaces/nodetailor/pods';
const EVENTS = '/api/v1/namespaces/nodetailor/events';
const WORKS = { containerStatuses: [{ state: { terminated: { exitCode: 0 } } }] };
const FULL = { phase: 'Failed', reason: 'OutOfpods' };

class Cluster extends FakeApi {
  /** One for each new pod. The last holds for the rest. */
  statuses: object[] = [WORKS];
  /** Its cache has yet to see any pod. */
  isCacheBehind = false;
  readonly deletions: string[] = [];

  override async text(method: string, url: string, body?: any): Promise<string> {
    if (url.includes('component%3Dagent')) return '{"items":[{"spec":{"containers":[{"image":"i"}]}}],"metadata":{}}';
    if (method === 'POST') body.status = this.statuses.length > 1 ? this.statuses.shift() : this.statuses[0];
    const answer = await super.text(method, url, body);
    if (method === 'DELETE') this.deletions.push(url);
    if (method === 'DELETE' && !this.isCacheBehind) {
      for (const { metadata } of this.under(PODS)) this.objects.delete(`${PODS}/${metadata.name}`);
    }
    return answer;
  }
}

let api: Cluster;
let testPods: TestPods;
beforeEach(() => {
  api = new Cluster();
  api.put('/api/v1/nodes/a/proxy/configz', { kubeletconfig: {} });
  testPods = new TestPods(api);
});

const stateWith = (spec: object, status?: object): any => ({ metadata: { name: 'a', uid: 'u' }, spec, status });

function prepare(rule: string, cost = 'restart') {
  const state = stateWith({ desired: {}, turn: { id: 't', cost, rollouts: ['r'], testPod: { rule } } });
  const terms: any = { mayEvict: true, permits: {}, isCordoned: false };
  return finish(runAsyncAction(api, { kind: 'drain', state, terms }, testPods));
}

function verify(spec: object, turn = 't') {
  const state = stateWith(spec, { trial: { id: 'new', turn, fields: [], testPod: turn !== '' } });
  return finish(runAsyncAction(api, { kind: 'verify', state }, testPods));
}

it('records each outcome with the approval and the confirmation, and takes three writes for both pods', async () => {
  const approved = (await prepare('required'))!;
  expect(approved).toMatchObject({ approved: { turn: 't' }, turn: { testPod: { before: { reached: 'service' } } } });
  expect((await verify(approved))?.confirmed).toMatchObject({ trial: 'new', testPod: { reached: 'service' } });
  await testPods.sweep(() => false);
  expect(api.count('POST')).toEqual(2);
  expect(api.count('DELETE')).toEqual(1);
  expect(api.under(PODS)).toEqual([]);
});

it('deletes the pods of all nodes whose turns have ended in one request, and of no other node', async () => {
  for (const name of ['a', 'b', 'c']) {
    await finish(testPods.run({ metadata: { name, uid: `uid-${name}` } } as any, { goal: 'service', isInTurn: true }));
  }
  const owners = api.under(PODS).map(({ metadata }) => metadata.labels['nodetailor.dev/node-state']);
  expect(owners).toEqual(['uid-a', 'uid-b', 'uid-c']);
  await testPods.sweep((node) => node === 'b');
  const selectors = api.deletions.map((url) => new URLSearchParams(url.split('?')[1]).get('labelSelector'));
  expect(selectors).toEqual([expect.stringMatching(/test-pod,nodetailor.dev\/node-state in \(uid-a,uid-c\)$/)]);
});

it('tries again after one failure', async () => {
  api.statuses = [FULL, WORKS];
  expect((await prepare('required'))?.approved).toBeDefined();
});

it.each([
  [undefined, 'nothing'],
  [{ mode: 'Auto', timeoutMs: 600_000 }, 'service'],
])('after five failures, with the reboot %j, reaches %s', async (reboot, reached) => {
  api.statuses = [FULL, FULL, FULL, FULL, FULL, WORKS];
  const turn = { id: 't', reboot, testPod: { rule: 'required', before: { reached: 'service' } } };
  expect((await verify({ turn }))?.confirmed?.testPod?.reached).toBe(reached);
});

it.each(['restart', 'drain'])('takes back a turn of cost %s whose pod had to run', async (cost) => {
  api.statuses = [FULL];
  const untestable = expect.objectContaining({ rollouts: ['r'], cause: 'OutOfpods' });
  expect(await prepare('required', cost)).toEqual({ desired: {}, untestable });
  expect(api.under(PODS)).toEqual([]);
});

it('names a refusal, and takes no outage for one', async () => {
  api.inject('POST', 403, 3);
  expect((await prepare('required'))?.untestable?.cause).toBe('HTTP 403');
  api.inject('POST', 503);
  await expect(prepare('optional')).rejects.toThrow('HTTP 503');
});

it.each([403, 'down'] as const)('lets no failure (%s) hold an undo up', async (fault) => {
  api.inject('POST', fault, 9);
  expect((await prepare('undoing'))?.approved).toBeDefined();
  expect(api.count('POST')).toBe(1);
});

it('deletes a pod whose creation was never answered', async () => {
  api.inject('POST', 'lost');
  await expect(prepare('required')).rejects.toThrow('connection reset');
  expect(api.under(PODS)).toEqual([]);
});

it("sweeps an earlier leader's pod once its turn is over, also after a failed try", async () => {
  await prepare('required');
  const next = new TestPods(api);
  await next.sweep(() => true);
  expect(api.under(PODS)).toHaveLength(1);
  api.inject('DELETE', 500);
  await expect(next.sweep(() => false)).rejects.toThrow('HTTP 500');
  await next.sweep(() => false);
  expect(api.under(PODS)).toEqual([]);
});

it("deletes from the API server's cache, and again if that had not seen the pod", async () => {
  api.isCacheBehind = true;
  await verify({});
  await testPods.sweep(() => false);
  expect(api.under(PODS)).toHaveLength(1);
  api.isCacheBehind = false;
  await testPods.sweep(() => false);
  await testPods.sweep(() => false);
  expect(api.under(PODS)).toEqual([]);
  expect(api.deletions).toEqual(Array(2).fill(expect.stringContaining('resourceVersion=0')));
});

it('reads the events once for all pods, and gives each pod only its own', async () => {
  api.statuses = [{}];
  const runs = Array.from({ length: 10 }, () => testPods.run(stateWith({}), { goal: 'nothing' }));
  await advance(500);
  const pods = api.under(PODS);
  for (const [n, { metadata }] of pods.entries()) {
    const event = { type: 'Warning', reason: 'FailedCreatePodSandBox', message: `pod ${n}` };
    api.put(`${EVENTS}/${n}`, { ...event, involvedObject: { uid: metadata.uid } });
  }
  api.isCacheBehind = true;
  const causes = (await finish(Promise.all(runs))).map(({ cause }) => cause);
  expect(causes).toEqual(runs.map((_, n) => `FailedCreatePodSandBox: pod ${n}`));
  expect(api.count(`GET ${EVENTS}`)).toBe(1);
});

it("is not among a node's pods", async () => {
  await prepare('required');
  const [{ metadata }] = api.under(PODS);
  api.put('/api/v1/pods/ours', { metadata: { ...metadata, namespace: 'nodetailor' } });
  api.put('/api/v1/pods/theirs', { metadata: { ...metadata, namespace: 'shop' } });
  expect((await podsOn(api, 'a')).map((pod) => pod.metadata.namespace)).toEqual(['shop']);
});

it('keeps the record of the last change when it reads /configz outside a turn', async () => {
  const record = { at: '2029-01-01T00:00:00Z', testPod: { reached: 'service' } };
  const spec = await verify({ confirmed: { trial: 'old', ...record } }, '');
  expect(spec?.confirmed).toEqual({ trial: 'new', config: {}, ...record });
  expect(api.count('POST')).toEqual(0);
});
