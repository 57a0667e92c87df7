// A sleep that a signal can end.
import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps, and wakes early and quietly at the signal. */
export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(() => undefined);
}
