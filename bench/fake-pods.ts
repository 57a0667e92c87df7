// The pods of fake nodes: an agent's that never runs, and test pods that a fake kubelet ends at once.
import { NAMESPACE } from '../src/core/k8s/kinds.ts';
import { AGENT_LABELS } from '../src/core/rollout/names.ts';
import { unless, type Client } from '../src/kube/client.ts';
import { mapConcurrently } from '../src/kube/concurrently.ts';
import { Informer } from '../src/kube/informer.ts';
import { Notifier } from '../src/kube/notifier.ts';

const PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const IMAGE = 'example.com/node';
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
