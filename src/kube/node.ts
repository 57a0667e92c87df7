import type { Observation } from '../core/plan/facts.ts';
import type { Pod } from '../core/plan/pods.ts';
import type { Client } from './client.ts';

interface NodeObject {
  metadata: { labels?: Record<string, string> };
  status: { allocatable?: Record<string, string>; conditions?: { type: string; status: string }[] };
}

const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

export async function observeNode(client: Client, name: string, freshness?: 'cached'): Promise<Observation> {
  const [node, pods] = await Promise.all([
    client.get<NodeObject>(`/api/v1/nodes/${name}`),
    client.list<Pod>('/api/v1/pods', { fieldSelector: `spec.nodeName=${name}` }, freshness),
  ]);
  const holding = (node.status.conditions ?? []).filter(({ status }) => status === 'True').map(({ type }) => type);
  return {
    labels: node.metadata.labels ?? {},
    allocatable: node.status.allocatable ?? {},
    isReady: holding.includes('Ready'),
    pressures: holding.filter((type) => PRESSURES.includes(type)),
    pods,
  };
}

export async function lastHeartbeat(client: Client, name: string): Promise<number> {
  const path = `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`;
  const lease = await client.get<{ spec: { renewTime?: string } }>(path);
  return Date.parse(lease.spec.renewTime ?? '');
}
