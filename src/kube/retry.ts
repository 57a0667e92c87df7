// The one way to repeat work that failed, and the one way to wait for a condition.
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry, { type Options } from 'p-retry';
import { ApiError } from './client.ts';
import { Unreachable } from './http.ts';

const OUTAGE_MS = 60_000;

/** p-retry's options. By default it tries for ever, 2 s apart. A TypeError is a bug, and is never retried. */
export function retry<T>(work: () => Promise<T>, options: Options = {}): Promise<T> {
  // p-retry passes the attempt's number, which work with an optional parameter would take for its own.
  return pRetry(() => work(), { retries: Infinity, minTimeout: 2000, factor: 1, ...options });
}

/** For work that can be repeated and has to happen, such as cleaning up: it outlasts a short outage of the API server. */
export function retryTransient<T>(work: () => Promise<T>): Promise<T> {
  return retry(work, { maxRetryTime: OUTAGE_MS, shouldRetry: ({ error }) => isTransient(error) });
}

function isTransient(error: Error): boolean {
  return error instanceof Unreachable || (error instanceof ApiError && error.status >= 500);
}

export interface PollOptions {
  limitMs: number;
  /** The first pause. Each is a fifth longer than the last, up to `longestPauseMs`. */
  pauseMs?: number;
  longestPauseMs?: number;
  /** Ends the wait by throwing the signal's reason. */
  signal?: AbortSignal;
}

/** The first answer that is not `undefined`, or `undefined` if there is still none after the time has run out. */
export async function poll<T>(
  ask: () => Promise<T | undefined> | T | undefined,
  { limitMs, pauseMs = 250, longestPauseMs = 2000, signal }: PollOptions,
): Promise<T | undefined> {
  const end = Date.now() + limitMs;
  for (let nextMs = pauseMs; ; nextMs = Math.min(nextMs * 1.2, longestPauseMs)) {
    signal?.throwIfAborted();
    const answer = await ask();
    if (answer !== undefined || Date.now() > end) return answer;
    await sleep(nextMs, undefined, { signal }).catch(() => undefined);
  }
}

/** `poll` for a condition. False if the time ran out. */
export async function until(
  holds: () => Promise<boolean> | boolean,
  limitMs: number,
  options: Omit<PollOptions, 'limitMs'> = {},
): Promise<boolean> {
  const answer = await poll(async () => (await holds()) || undefined, { ...options, limitMs });
  return answer === true;
}
