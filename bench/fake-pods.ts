// The pods of fake nodes: an agent's that never runs, and test pods that a fake kubelet ends at once.
import { NAMESPACE } from '../src/core/k8s/kinds.ts';
import { AGENT_LABELS } from '../src/core/rollout/names.ts';
import { unless, type Client } from '../src/kube/client.ts';
import { mapConcurrently } from '../src/kube/concurrently.ts';
import { Informer } from '../src/kube/informer.ts';
import { Notifier } from '../src/kube/notifier.ts';

const PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const IMAGE = 'example.com/node';
const WORKLOADS_A_NODE = 2;
const SUCCEEDED = {
  phase: 'Succeeded',
  containerStatuses: [{ name: 'test', image: IMAGE, state: { terminated: { exitCode: 0 } } }],
};

interface PendingPod {
  metadata: { name: string; uid: string; resourceVersion: string };
}

/** The controller takes a test pod's image from these. */
export async function createFakeAgentPods(client: Client, nodes: number): Promise<void> {
  const names = Array.from({ length: nodes }, (_, n) => `fake-${n}`);
  await mapConcurrently(names, async (nodeName) => {
    const spec = { nodeName, serviceAccountName: 'agent', containers: [{ name: 'agent', image: IMAGE }] };
    await client.create(PODS, { metadata: { name: `agent-${nodeName}`, labels: AGENT_LABELS }, spec });
  });
}

/** `plan` reads every pod, and so does the kubectl command that it is compared with. */
export async function createFakeWorkloads(client: Client, nodes: number): Promise<void> {
  const pods = '/api/v1/namespaces/default/pods';
  await unless(409, client.create('/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'default' } }));
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }];
  const containers = [{ name: 'web', image: IMAGE, resources: { requests: { cpu: '100m', memory: '128Mi' } } }];
  const numbers = Array.from({ length: nodes * WORKLOADS_A_NODE }, (_, n) => n);
  await mapConcurrently(numbers, async (n) => {
    const metadata = { name: `web-${n}`, labels: { app: 'web' }, ownerReferences };
    await client.create(pods, { metadata, spec: { nodeName: `fake-${n % nodes}`, containers } });
  });
}

export async function runFakeTestPods(client: Client, signal: AbortSignal): Promise<void> {
  const notifier = new Notifier();
  const query = { labelSelector: 'app.kubernetes.io/component=test-pod', fieldSelector: 'status.phase=Pending' };
  const pending = new Informer<PendingPod, PendingPod>(client, { path: PODS, query, trim: (pod) => pod });
  void pending.follow({ signal, onChange: notifier.notify, onError: (error) => console.error(error.message) });
  while (!signal.aborted) {
    await notifier.wait(1000);
    await mapConcurrently([...pending.items.keys()], async (name) => {
      await unless(404, client.merge(`${PODS}/${name}/status`, { status: SUCCEEDED }));
      pending.items.delete(name);
    });
  }
}
