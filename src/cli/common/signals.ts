// Defers the signals that would end a command, so that it can clean up.

export const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** A signal tells `work` to stop, and ends the process only once that has tidied up. A second one ends it at once. */
export async function deferringSignals<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stop = new AbortController();
  const stopListening = (): void => SIGNALS.forEach((signal) => process.off(signal, onSignal));
  const onSignal = (signal: NodeJS.Signals): void => {
    stopListening();
    stop.abort(signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    return await work(stop.signal);
  } finally {
    stopListening();
    if (stop.signal.aborted) process.kill(process.pid, stop.signal.reason as NodeJS.Signals);
  }
}
