// Reads one node's status, pods and heartbeat from the API server.
import { viewOf, type NodeObject } from '../core/rollout/objects.ts';
import type { Observation } from '../core/change/facts.ts';
import type { Pod } from '../core/k8s/pods.ts';
import { isTestPod } from '../core/k8s/test-pod.ts';
import type { Client } from './client.ts';

/** Without our test pods, which are neither workloads nor harmed when they fail. */
export async function podsOn(client: Client, node: string, freshness?: 'cached'): Promise<Pod[]> {
  const pods = await client.list<Pod>('/api/v1/pods', { fieldSelector: `spec.nodeName=${node}` }, freshness);
  return pods.filter((pod) => !isTestPod(pod));
}

export async function observeNode(client: Client, name: string, freshness?: 'cached'): Promise<Observation> {
  const [node, pods] = await Promise.all([
    client.get<NodeObject>(`/api/v1/nodes/${name}`),
    podsOn(client, name, freshness),
  ]);
  const { labels, isReady, pressures } = viewOf(node);
  return {
    labels,
    allocatable: node.status?.allocatable ?? {},
    isReady,
    pressures: pressures.map(({ type }) => type),
    pods,
  };
}

/** The reason for which somebody holds the node, if anybody does. */
export async function readHold(client: Client, name: string): Promise<string | undefined> {
  return viewOf(await client.get<NodeObject>(`/api/v1/nodes/${name}`)).hold;
}

export async function lastHeartbeat(client: Client, name: string): Promise<number> {
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`;
  const lease = await client.get<{ spec: { renewTime?: string } }>(path);
  return Date.parse(lease.spec.renewTime ?? '');
}
