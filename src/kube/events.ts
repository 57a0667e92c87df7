import type { Client } from './client.ts';

export interface PodReference {
  namespace: string;
  name: string;
  uid: string;
}

export interface Happening {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

export async function recordEvent(client: Client, pod: PodReference, happening: Happening): Promise<void> {
  const now = new Date().toISOString();
  await client.text('POST', `/api/v1/namespaces/${pod.namespace}/events`, {
    metadata: { generateName: `${pod.name}.` },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', ...pod },
    source: { component: 'nodetailor' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
    ...happening,
  });
}
