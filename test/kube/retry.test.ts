import { getEventListeners } from 'node:events';
import { expect, it, vi } from 'vitest';
import { ApiError } from '../../src/kube/client.ts';
import { Unreachable } from '../../src/kube/http.ts';
import { poll, retry, retryTransient, until } from '../../src/kube/retry.ts';

it.each([
  [new Unreachable('refused', 'ECONNREFUSED'), 2],
  [new ApiError(503, 'unavailable'), 2],
  [new ApiError(403, 'forbidden'), 1],
  [new Error('a bug'), 1],
])('after %s, work is tried %i times in all', async (error, calls) => {
  vi.useFakeTimers();
  const work = vi.fn().mockRejectedValueOnce(error).mockResolvedValue('done');
  const outcome = retryTransient(work).catch((thrown) => thrown);
  await vi.runAllTimersAsync();
  vi.useRealTimers();
  expect(await outcome).toBe(calls === 2 ? 'done' : error);
  expect(work).toHaveBeenCalledTimes(calls);
});

it('polls until there is an answer, even a falsy one, and leaves no listener on the signal', async () => {
  const { signal } = new AbortController();
  const answers = [undefined, undefined, 0];
  expect(await poll(() => answers.shift(), { limitMs: 60_000, pauseMs: 1, signal })).toBe(0);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

it('gives up when the time has run out', async () => {
  expect(await until(() => false, 5, { pauseMs: 1 })).toBe(false);
});

it("ends a pause at once with the signal's reason", async () => {
  const stop = new AbortController();
  const waiting = until(() => false, Infinity, { pauseMs: 3_600_000, signal: stop.signal });
  setImmediate(() => stop.abort(new Error('interrupted')));
  await expect(waiting).rejects.toThrow('interrupted');
});

it('passes no argument to the work', async () => {
  expect(await retry(async (...given: unknown[]) => given)).toEqual([]);
});
