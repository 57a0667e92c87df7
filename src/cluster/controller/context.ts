// What the controller's reconcilers share, and how they report Events and failed requests.
import type { Logger } from 'pino';
import { hasStatus, type Client } from '../../kube/client.ts';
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
  recordEvent(client, subject, event).catch((error: Error) =>
    log.warn({ error: error.message }, 'cannot record an Event'),
  );
}

/** A conflict or a deleted object is no error: the next pass decides on what is there then. */
export function reportFailure({ log, metrics }: Context, error: unknown, fields: object, message: string): void {
  if (hasStatus(error, 409) || hasStatus(error, 404)) return;
  metrics.errors.inc();
  log.warn({ ...fields, error: (error as Error).message }, message);
}
