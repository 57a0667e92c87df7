import type { Observation } from '../core/plan/facts.ts';
import type { Pod } from '../core/plan/pods.ts';
import { hasStatus, type Client } from './client.ts';

interface NodeObject {
  metadata: { labels?: Record<string, string> };
  status: { allocatable?: Record<string, string>; conditions?: { type: string; status: string }[] };
}

const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

export async function observeNode(client: Client, name: string): Promise<Observation> {
  const [node, lease, pods] = await Promise.all([
    client.get<NodeObject>(`/api/v1/nodes/${name}`),
    client.get<{ spec: { renewTime?: string } }>(
      `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`,
    ),
    client.list<Pod>('/api/v1/pods', { fieldSelector: `spec.nodeName=${name}` }),
  ]);
  const holding = (node.status.conditions ?? []).filter(({ status }) => status === 'True').map(({ type }) => type);
  return {
    labels: node.metadata.labels ?? {},
    allocatable: node.status.allocatable ?? {},
    isReady: holding.includes('Ready'),
    pressures: holding.filter((type) => PRESSURES.includes(type)),
    heartbeat: Date.parse(lease.spec.renewTime ?? ''),
    pods,
  };
}

export async function nodeExists(client: Client, name: string): Promise<boolean> {
  try {
    await client.get(`/api/v1/nodes/${name}`);
    return true;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}
