// The controller's test pods, on a fake API server whose fake kubelet ends each pod at once.
import { beforeEach, expect, it } from 'vitest';
import { runAsyncAction } from '../../../src/cluster/controller/async-actions.ts';
import { TestPods } from '../../../src/cluster/controller/test-pods.ts';
import { podsOn } from '../../../src/kube/node.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

const PODS = '/api/v1/namespaces/nodetailor/pods';
const WORKS = { containerStatuses: [{ state: { terminated: { exitCode: 0 } } }] };
const FULL = { phase: 'Failed', reason: 'OutOfpods' };

class Cluster extends FakeApi {
  /** One for each new pod. The last holds for the rest. */
  statuses: object[] = [WORKS];

  override async text(method: string, url: string, body?: any): Promise<string> {
    if (url.includes('component%3Dagent')) return '{"items":[{"spec":{"containers":[{"image":"i"}]}}],"metadata":{}}';
    if (method === 'POST') body.status = this.statuses.length > 1 ? this.statuses.shift() : this.statuses[0];
    const answer = await super.text(method, url, body);
    if (method === 'DELETE') {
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
  expect(api.count('POST')).toEqual(2);
  expect(api.count('DELETE')).toEqual(1);
  expect(api.under(PODS)).toEqual([]);
});

it('tries again after one failure', async () => {
  api.statuses = [FULL, WORKS];
  expect((await prepare('required'))?.approved).toBeDefined();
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
