// The updater on a fake API server, with a fake engine in place of the host.
import { beforeEach, expect, it, vi } from 'vitest';
import { KubeletAccount } from '../../../src/cluster/node/kubelet-account.ts';
import { Updater } from '../../../src/cluster/updater/updater.ts';
import * as engine from '../../../src/host/engine.ts';
import { Refusal } from '../../../src/host/host.ts';
import { advance, FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kubelet-config-updater';
const heartbeatOf = (node: string) => `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node}`;
const FAILS = { result: 'restored', cause: 'kubelet-exited', reason: 'The kubelet exited.' };
const commits = () => new Promise((resolve) => setTimeout(resolve, 10_000, { result: 'committed' }));
/** As when the pod is killed in the middle of a change. */
const neverEnds = () => new Promise(() => undefined);

let api: FakeApi;
/** The nodes, in the order in which they began to change. */
let begun: string[];
let log: string[];
const turns = () => JSON.parse(api.at(LEASE).metadata.annotations['nodetailor.dev/turns']);

function putNode(name: string, annotations: object = {}): void {
  api.put(`/api/v1/nodes/${name}`, { metadata: { annotations }, spec: {} });
}

function start(node: string, change: () => unknown = commits, flags = '--max-pods=50'): Promise<void> {
  const request = { flags, maxUnavailable: 1, stableForMs: 0, verifyTimeoutMs: 60_000 };
  const pod = { namespace: 'kube-system', name: `pod-${node}`, uid: node };
  return new Updater(request, { client: api, host: { node, change } as any, node, pod }).run();
}

beforeEach(() => {
  api = new FakeApi();
  begun = [];
  log = [];
  api.put(LEASE, {});
  for (const node of ['a', 'b', 'c']) putNode(node);
  vi.spyOn(KubeletAccount.prototype, 'use').mockImplementation((work) => work(api));
  vi.spyOn(console, 'log').mockImplementation((line) => log.push(line));
  vi.spyOn(engine, 'reconcile').mockImplementation(async (host: any, _observer, request) => {
    if (!request.mayChange({} as any)) return { result: 'has-work' };
    begun.push(host.node);
    return host.change();
  });
});

it('lets one of two nodes that ask at once begin, and the other after it', async () => {
  const both = Promise.all([start('a'), start('b')]);
  await advance(9000);
  expect(begun).toEqual(['a']);
  expect(log).toEqual(['Waiting: it is the turn of a.']);
  await finish(both);
  expect(begun).toEqual(['a', 'b']);
  expect(turns()).toEqual([]);
});

it('does not begin until it knows that it has the turn, and then changes its node once', async () => {
  api.inject('PUT', 'lost');
  const run = start('a');
  await advance();
  expect(begun).toEqual([]);
  await finish(run);
  expect(begun).toEqual(['a']);
  expect(turns()).toEqual([]);
});

it('records a failure through an outage, which halts every node until the change is corrected', async () => {
  void start('a', () => {
    api.inject('PUT', 'down', 3);
    return FAILS;
  });
  void start('b');
  await advance(300_000);
  expect(begun).toEqual(['a']);
  expect(log).toContainEqual(expect.stringContaining('Halted, since a failed: The kubelet exited.'));
  expect(api.under('/api/v1/namespaces/kube-system/events')).toMatchObject([{ reason: 'ChangeFailed' }]);

  void start('c', neverEnds, '--max-pods=60');
  await advance();
  expect(begun).toEqual(['a', 'c']);
});

it('begins again after a restart, three times at most', async () => {
  for (let restart = 0; restart < 4; restart++) {
    void start('a', neverEnds);
    await advance(1000);
  }
  expect(begun).toEqual(['a', 'a', 'a']);
  expect(turns()).toMatchObject([{ node: 'a', failure: 'it was interrupted 3 times' }]);
});

it('waits for a silent node past its deadline, but not for one that was deleted', async () => {
  api.put(heartbeatOf('a'), { spec: { renewTime: new Date().toISOString() } });
  void start('a', neverEnds);
  const second = start('b');
  await advance(600_000);
  expect(begun).toEqual(['a']);

  await api.delete(heartbeatOf('a'));
  await finish(second);
  expect(begun).toEqual(['a', 'b']);
});

it('gives back the turn of a change that committed just before a restart', async () => {
  void start('a', neverEnds);
  await advance();
  vi.mocked(engine.reconcile).mockResolvedValue({ result: 'unchanged' });
  await finish(start('a'));
  expect(turns()).toEqual([]);
});

it.each([
  ['bad disk', false],
  ['', true],
])('passes over a node that is held (%j, with a turn from before: %s)', async (reason, hadTurn) => {
  if (hadTurn) void start('a', neverEnds);
  await advance();
  begun = [];
  putNode('a', { 'nodetailor.dev/hold': reason });
  const held = start('a');
  await finish(start('b'));
  await advance(60_000);
  expect(begun).toEqual(['b']);
  expect(log).toContain(`Waiting: held by nodetailor.dev/hold${reason && `: ${reason}`}.`);
  putNode('a');
  await finish(held);
  expect(begun).toEqual(['b', 'a']);
});

it('does not begin while it cannot tell whether the node is held, but reports a node that it cannot serve', async () => {
  vi.spyOn(KubeletAccount.prototype, 'use').mockRejectedValue(new Error('no answer'));
  void start('a', () => ({ result: 'refused', reason: 'No kubeconfig.' }));
  await advance(60_000);
  expect(begun).toEqual([]);
  vi.spyOn(KubeletAccount.prototype, 'use').mockRejectedValue(new Refusal('No kubeconfig.'));
  await advance(60_000);
  expect(turns()).toMatchObject([{ node: 'a', failure: 'No kubeconfig.' }]);
});
