// The cordon of a test, against a fake API server that injects faults. test/real/pressure.test.ts has the real one.
import { expect, it } from 'vitest';
import { CORDON_ANNOTATION } from '../../src/core/rollout/names.ts';
import { CLAIM_ANNOTATION } from '../../src/core/pressure/claim.ts';
import { ApiError } from '../../src/kube/client.ts';
import { Cordon } from '../../src/pressure/cordon.ts';

function merged(target: any, patch: any): any {
  if (typeof patch !== 'object') return patch;
  const entries = Object.entries({ ...target, ...patch }).filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, key in patch ? merged(target?.[key], value) : value]));
}

function fakeCluster(start: object = {}) {
  const cluster = {
    node: merged({ metadata: { name: 'a', resourceVersion: '1', annotations: {} }, spec: {} }, start),
    state: undefined as any,
    pods: [] as object[],
    beforePatch: () => {},
    afterPatch: () => {},
    change(patch: object) {
      const resourceVersion = String(Number(cluster.node.metadata.resourceVersion) + 1);
      cluster.node = merged(merged(cluster.node, patch), { metadata: { resourceVersion } });
    },
  };
  const client: any = {
    find: async (path: string) => (path.includes('nodestates') ? cluster.state : cluster.node),
    list: async () => cluster.pods,
    async merge(_path: string, patch: any) {
      cluster.beforePatch();
      if (patch.metadata.resourceVersion !== cluster.node.metadata.resourceVersion) throw new ApiError(409, 'changed');
      cluster.change(patch);
      cluster.afterPatch();
      return cluster.node;
    },
  };
  const marks = () => [cluster.node.spec.unschedulable ?? false, ...Object.keys(cluster.node.metadata.annotations)];
  return { cluster, client, marks, cordon: new Cordon(client, false) };
}

const NODES = [{ name: 'a' }];
const CORDONED = { spec: { unschedulable: true } };
const BY_ROLLOUT = { ...CORDONED, metadata: { annotations: { [CORDON_ANNOTATION]: 'true' } } };

it.each([
  [{}, false],
  [CORDONED, true],
])('leaves a node with %j as it found it', async (start, wasCordoned) => {
  const { cordon, marks } = fakeCluster(start);
  await cordon.take(NODES);
  await cordon.take(NODES);
  expect(marks()).toEqual([true, CLAIM_ANNOTATION]);
  await cordon.release();
  expect(marks()).toEqual([wasCordoned]);
});

it('does not take for its own a cordon that comes just before its patch', async () => {
  const { cluster, cordon, marks } = fakeCluster();
  cluster.beforePatch = () => cluster.node.spec.unschedulable ?? cluster.change(CORDONED);
  await cordon.take(NODES);
  await cordon.release();
  expect(marks()).toEqual([true]);
});

it('lifts a cordon whose answer was lost', async () => {
  const { cluster, cordon, marks } = fakeCluster();
  cluster.afterPatch = () => {
    cluster.afterPatch = () => {};
    throw new Error('cut');
  };
  await expect(cordon.take(NODES)).rejects.toThrow('cut');
  await cordon.release();
  expect(marks()).toEqual([false]);
});

it('finds a workload that lands just before the cordon', async () => {
  const { cluster, cordon } = fakeCluster();
  cluster.beforePatch = () => void cluster.pods.push({ metadata: { namespace: 'shop', name: 'db' } });
  await expect(cordon.take(NODES)).rejects.toThrow('shop/db has landed on a');
  await cordon.release();
});

it('stops a test whose node is uncordoned', async () => {
  const { cluster, cordon } = fakeCluster();
  await cordon.take(NODES);
  cluster.change({ spec: { unschedulable: null } });
  cordon.noteNode(cluster.node);
  expect(() => cordon.throwIfBreached()).toThrow('somebody uncordoned a');
  await cordon.release();
});

it("neither takes nor releases another test's node, or a rollout's", async () => {
  const { client, cordon, marks } = fakeCluster();
  await cordon.take(NODES);
  const second = new Cordon(client, false);
  await expect(second.take(NODES)).rejects.toThrow('in use by another pressure test');
  await second.release();
  expect(marks()).toEqual([true, CLAIM_ANNOTATION]);
  await cordon.release();

  const draining = fakeCluster(BY_ROLLOUT);
  await expect(draining.cordon.take(NODES)).rejects.toThrow('cordoned by a rollout');
  await draining.cordon.release();
  expect(draining.marks()).toEqual([true, CORDON_ANNOTATION]);
});

it('hands its cordon to a rollout that is draining the node', async () => {
  const { cluster, cordon, marks } = fakeCluster();
  await cordon.take(NODES);
  cluster.state = { spec: { turn: { id: 't', cost: 'drain' } } };
  await cordon.release();
  expect(marks()).toEqual([true, CORDON_ANNOTATION]);
});
