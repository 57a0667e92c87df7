import { setImmediate as tick } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { AT_ONCE, mapConcurrently } from '../../src/kube/concurrently.ts';

const ITEMS = Array.from({ length: 100 }, (_, index) => index);

it.each([[[]], [ITEMS]])('keeps the order and the bound', async (items) => {
  let running = 0;
  const results = await mapConcurrently(items, async (item) => {
    expect(++running).toBeLessThanOrEqual(AT_ONCE);
    for (let ticks = item % 3; ticks >= 0; ticks--) await tick();
    running--;
    return item * 2;
  });
  expect(results).toEqual(items.map((item) => item * 2));
});

it('starts nothing after a failure, and throws only when the rest has ended', async () => {
  const ended: number[] = [];
  const mapping = mapConcurrently(ITEMS, async (item) => {
    await tick();
    if (item < 2) throw new Error(`item ${item}`);
    await tick();
    ended.push(item);
  });
  await expect(mapping).rejects.toThrow('item 0');
  expect(ended).toEqual(ITEMS.slice(2, AT_ONCE));
});
