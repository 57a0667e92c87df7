// The one way in which the host engine waits for a condition.
import { setMaxListeners } from 'node:events';
import pWaitFor from 'p-wait-for';

export interface Polling {
  limitMs: number;
  intervalMs: number;
  signal?: AbortSignal;
}

/** A timer that is set for longer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** False once the time is up, though it always asks once. Throws if `ask` does, or if the signal aborts. */
export async function comesTrue(ask: () => boolean | Promise<boolean>, polling: Polling): Promise<boolean> {
  const deadline = AbortSignal.timeout(Math.min(Math.ceil(polling.limitMs), LONGEST_TIMER_MS));
  const signal = AbortSignal.any(polling.signal ? [deadline, polling.signal] : [deadline]);
  // p-wait-for leaves a listener behind for each pause, and Node.js 20 warns of the eleventh.
  setMaxListeners(0, signal);
  try {
    await pWaitFor(ask, { interval: polling.intervalMs, signal });
    return true;
  } catch (error) {
    if (deadline.aborted && error === deadline.reason) return false;
    throw error;
  }
}
