import type { Logger } from 'pino';
import type { Client } from '../../kube/client.ts';
import { recordEvent, type EventSpec, type Subject } from '../../kube/events.ts';
import type { Metrics } from './metrics.ts';

/** What every part of the controller has during one term as leader. */
export interface Context {
  client: Client;
  log: Logger;
  metrics: Metrics;
  term: AbortSignal;
}

/** An Event and a log line. Neither is worth holding a rollout up. */
export function announce({ client, log }: Context, subject: Subject, event: EventSpec): void {
  const { type, reason, message } = event;
  log[type === 'Warning' ? 'warn' : 'info']({ kind: subject.kind, name: subject.name, reason }, message);
  recordEvent(client, subject, event).catch((error: Error) => log.warn({ error: error.message }, 'no Event'));
}
