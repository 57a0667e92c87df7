import type { Logger } from 'pino';
import type { Client } from '../../kube/client.ts';
import { recordEvent, type Happening, type Subject } from '../../kube/events.ts';
import type { Metrics } from './metrics.ts';

/** What every part of the controller has during one term as leader. */
export interface Context {
  client: Client;
  log: Logger;
  metrics: Metrics;
  term: AbortSignal;
}

/** An Event and a log line. Neither is worth holding a rollout up. */
export function announce({ client, log }: Context, subject: Subject, happening: Happening): void {
  const { type, reason, message } = happening;
  log[type === 'Warning' ? 'warn' : 'info']({ kind: subject.kind, name: subject.name, reason }, message);
  recordEvent(client, subject, happening).catch((error: Error) => log.warn({ error: error.message }, 'no Event'));
}
