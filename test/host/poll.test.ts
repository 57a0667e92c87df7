// Waiting for a condition, with a deadline and an abort.
import { expect, it } from 'vitest';
import { comesTrue } from '../../src/host/poll.ts';

it.each([0, 2.5])('asks at least once within %s ms', async (limitMs) => {
  expect(await comesTrue(() => true, { limitMs, intervalMs: 1 })).toBe(true);
  expect(await comesTrue(() => false, { limitMs, intervalMs: 1 })).toBe(false);
});

it('keeps asking under a limit that no timer can hold', async () => {
  let asked = 0;
  expect(await comesTrue(() => ++asked > 20, { limitMs: 2 ** 40, intervalMs: 1 })).toBe(true);
});

it('stops when its signal aborts', async () => {
  const controller = new AbortController();
  const waiting = comesTrue(() => false, { limitMs: 600_000, intervalMs: 600_000, signal: controller.signal });
  controller.abort(new Error('over'));
  await expect(waiting).rejects.toThrow('over');
});
