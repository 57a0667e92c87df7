// The log and the metrics of a process that keeps running.
import { pino, type Logger } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';

/** One JSON object a line, on standard error. */
export function createLog(): Logger {
  const formatters = { level: (level: string): object => ({ level }) };
  return pino({ base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, process.stderr);
}

export function createRegistry(): Registry {
  const registry = new Registry();
  // The default of 10 ms would wake an idle process a hundred times a second.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
  return registry;
}

export function signalToStop(): AbortSignal {
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());
  return stopping.signal;
}
