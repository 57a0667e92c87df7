// Records Kubernetes Events.
import type { Client } from './client.ts';

export interface Subject {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export interface EventSpec {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

export const MANAGED_BY = { 'app.kubernetes.io/managed-by': 'nodetailor' };
const LONGEST_MESSAGE = 1000;

/** The Events of an object that has no namespace have to go in `default`. */
export async function recordEvent(client: Client, subject: Subject, event: EventSpec): Promise<void> {
  const now = new Date().toISOString();
  await client.create(`/api/v1/namespaces/${subject.namespace ?? 'default'}/events`, {
    metadata: { generateName: `${subject.name.slice(0, 50).replace(/[.-]+$/, '')}-`, labels: MANAGED_BY },
    involvedObject: subject,
    source: { component: 'nodetailor' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
    ...event,
    message: event.message.slice(0, LONGEST_MESSAGE),
  });
}
