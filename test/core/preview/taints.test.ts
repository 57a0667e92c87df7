import { expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const [GPU, NIC] = ['nvidia.com/gpu', 'example.com/nic'];

function node(name: string, resources: string[], options?: object) {
  const object = fakeNodeObject(name, options);
  const amounts = Object.fromEntries(resources.map((resource) => [resource, '2']));
  Object.assign(object.status.capacity, amounts);
  Object.assign(object.status.allocatable, amounts);
  return object;
}

function clusterOf(...nodes: object[]): FakeFleet {
  return Object.assign(new FakeFleet(), { nodes });
}

function pod(name: string, spec: object = {}, kind = 'ReplicaSet') {
  return {
    metadata: { name, namespace: 'shop', ownerReferences: [{ kind, name, controller: true }] },
    spec: { nodeName: 'a', containers: [{}], ...spec },
    status: { phase: 'Running' },
  };
}

const daemonSet = (name: string, spec: object) => ({
  metadata: { name, namespace: 'ops' },
  spec: { template: { spec } },
});

async function warningsOf(cluster: FakeFleet, spec: object) {
  const { taintWarnings = [] } = await cluster.plan(spec);
  return taintWarnings.map(({ kind, nodes, names }) => `${kind} ${nodes.join()} ${names.join()}`.trim());
}

it.each([{ dedicatedTo: [`${GPU}s`] }, { taints: [{ key: `${GPU}s`, effect: 'NoSchedule' }] }])(
  'refuses %j on a node that has the resource',
  async (spec) => {
    const plan = await clusterOf(node('a', [GPU]), node('b', [])).plan(spec);
    expect(plan.nodes.map(({ result }) => result)).toEqual(['refused', 'change']);
    expect(plan.profiles[0]!.order.nodes).toEqual(['b']);
    expect(formatPlan(plan)).toMatch(
      /warning +a, b +No selected node offers nvidia.com\/gpus.*Did you mean nvidia.com\/gpu\?/,
    );
    expect(formatPlan(plan)).toMatch(/refused +a +No node offers nvidia.com\/gpus/);
  },
);

it.each([
  [{ dedicatedTo: [GPU] }, [[GPU], [GPU]], []],
  [{ dedicatedTo: [GPU] }, [[], [NIC]], [`not-offered a,b ${GPU}`]],
  [{ dedicatedTo: [GPU] }, [[GPU], []], [`not-offered b ${GPU}`]],
  [{ dedicatedTo: [GPU, NIC] }, [[GPU, NIC]], [`several-resources a ${GPU},${NIC}`]],
  [{ taints: [{ key: 'example.com/batch', effect: 'NoSchedule' }] }, [[GPU]], []],
])('warns of %j on nodes with %j', async (spec, resources, expected) => {
  const cluster = clusterOf(...resources.map((each, index) => node('ab'[index]!, each)));
  expect(await warningsOf(cluster, spec)).toEqual(expected);
});

it('says that a pod must ask for both of two resources', async () => {
  const plan = await clusterOf(node('a', [GPU, NIC])).plan({ dedicatedTo: [GPU, NIC] });
  expect(formatPlan(plan)).toContain(`A pod must ask for both ${GPU} and ${NIC}`);
});

const affinity = (term: object) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
});

it.each([
  [{}, 'a'],
  [{ tolerations: [{ key: 'theirs', operator: 'Exists' }] }, 'a,b'],
  [{ tolerations: [{ operator: 'Exists' }] }, ''],
  [{ tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] }, 'a'],
  [{ tolerations: [{ key: GPU }] }, ''],
  [{ tolerations: [{ key: GPU, value: 'present' }] }, 'a'],
  [{ containers: [{ resources: { limits: { [GPU]: '1' } } }] }, 'a'],
  [{ nodeSelector: { pool: 'web' } }, ''],
  [affinity({ matchExpressions: [{ key: 'pool', operator: 'NotIn', values: ['batch'] }] }), ''],
  [affinity({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['c'] }] }), ''],
])('finds that a DaemonSet with %j loses "%s"', async (spec, lost) => {
  const tainted = (key: string) => ({ spec: { taints: [{ key, effect: 'NoSchedule' }] } });
  const cluster = clusterOf(
    node('a', [GPU], tainted('node.kubernetes.io/unschedulable')),
    node('b', [GPU], tainted('theirs')),
  );
  cluster.daemonSets = [daemonSet('logs', spec)];
  expect(await warningsOf(cluster, { dedicatedTo: [GPU] })).toEqual(lost ? [`daemonsets ${lost} ops/logs`] : []);
});

it.each([
  ['NoSchedule', ['daemonsets a ops/logs', 'staying-pods a shop/web']],
  ['NoExecute', ['daemonsets a ops/logs']],
  ['PreferNoSchedule', []],
])('goes by the effect %s', async (effect, expected) => {
  const cluster = clusterOf(node('a', []));
  cluster.daemonSets = [daemonSet('logs', {})];
  cluster.pods = [pod('web')];
  expect(await warningsOf(cluster, { taints: [{ key: 'team', value: 'ml', effect }] })).toEqual(expected);
});

it('names only the pods that could not come back', async () => {
  const cluster = clusterOf(node('a', [GPU]));
  cluster.pods = [
    pod('web'),
    pod('train', { containers: [{ resources: { requests: { [GPU]: '1' } } }] }),
    pod('tolerant', { tolerations: [{ operator: 'Exists' }] }),
    pod('logs', {}, 'DaemonSet'),
  ];
  expect(await warningsOf(cluster, { dedicatedTo: [GPU] })).toEqual(['staying-pods a shop/web']);
});

it('says so if it may not list DaemonSets, and lists none for a plan with no taint', async () => {
  const cluster = clusterOf(node('a', [GPU]));
  cluster.daemonSets = undefined;
  expect(await warningsOf(cluster, { labels: { tier: 'gold' } })).toEqual([]);
  expect(cluster.requests.join()).not.toContain('daemonsets');
  expect(await warningsOf(cluster, { dedicatedTo: [GPU] })).toEqual(['not-checked a']);
});

it('warns where nodetailor is installed without its webhook', async () => {
  const cluster = clusterOf(node('a', [GPU])).addAgent();
  expect(await warningsOf(cluster, { dedicatedTo: [GPU] })).toEqual([]);
  cluster.hasWebhook = false;
  expect(await warningsOf(cluster, { dedicatedTo: [GPU] })).toEqual([`no-webhook a ${GPU}`]);
});
