import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from './client.ts';
import { Unreachable } from './http.ts';

const PATIENCE_MS = 60_000;
const PAUSE_MS = 2000;
const POLL_MS = 250;

/** For work that can be repeated and has to happen, such as cleaning up: it outlasts a short outage of the API server. */
export async function retryTransient<T>(work: () => Promise<T>): Promise<T> {
  const end = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await work();
    } catch (error) {
      const mayPass = error instanceof Unreachable || (error instanceof ApiError && error.status >= 500);
      if (!mayPass || Date.now() > end) throw error;
      await sleep(PAUSE_MS);
    }
  }
}

/** Asks less and less often. False if the time ran out. */
export async function until(holds: () => Promise<boolean>, limitMs: number): Promise<boolean> {
  const end = Date.now() + limitMs;
  for (let pauseMs = POLL_MS; !(await holds()); pauseMs = Math.min(pauseMs * 1.2, PAUSE_MS)) {
    if (Date.now() > end) return false;
    await sleep(pauseMs);
  }
  return true;
}
