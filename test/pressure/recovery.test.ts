// Which conditions a test waits out, with a fake node and a fake clock. test/real/pressure.test.ts has a real kubelet.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Recovery } from '../../src/pressure/recovery.ts';
import { fakeResult, GI } from '../support/fake-results.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'], now: 1e12 }));
afterEach(() => void vi.useRealTimers());

/** Each look at the node takes `stepMs`. The kubelet drops its condition after 5 minutes, if the cause has gone. */
function fakeNode(condition: string, available: number, stepMs: number) {
  const [startedAt, lines] = [Date.now(), [] as string[]];
  const elapsedMs = () => Date.now() - startedAt;
  const memory = { availableBytes: available, workingSetBytes: GI };
  const fs = { availableBytes: available, capacityBytes: 100 * GI };
  const recorder = {
    node: 'worker-1',
    get troubles() {
      return available > GI && elapsedMs() > 300_000 + stepMs ? [] : [condition];
    },
    readSummary: async () => ({
      node: { nodeName: 'worker-1', memory, fs, systemContainers: [{ name: 'pods', memory }] },
    }),
  };
  const runContext: any = {
    report: (line: string) => lines.push(line),
    cordon: { throwIfBreached: () => vi.advanceTimersByTime(stepMs) },
  };
  const { nodes } = fakeResult({
    kubeletConfig: { evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '1Gi' } },
  });
  return { recovery: new Recovery(runContext, nodes), recorders: [recorder], lines, elapsedMs };
}

it.each([
  ['MemoryPressure', 'pods'],
  ['DiskPressure', 'nothing'],
] as const)('does not wait out a held %s before %s', async (condition, sequel) => {
  const { recovery, recorders, lines, elapsedMs } = fakeNode(condition, 5 * GI, 12_000);
  expect(await recovery.afterLoad(recorders, sequel, () => 0)).toEqual([[condition]]);
  expect(elapsedMs()).toBe(24_000);
  expect(lines.at(-1)).toContain(`still holds ${condition} (about 4:48 left)`);
});

it('waits out a held DiskPressure before a load, and counts down', async () => {
  const { recovery, recorders, lines, elapsedMs } = fakeNode('DiskPressure', 5 * GI, 160_000);
  await recovery.beforeLoad(recorders);
  expect(elapsedMs()).toBeGreaterThan(300_000);
  const said = lines.join('\n');
  expect(said).toMatch(
    /worker-1 +waiting for the kubelet to drop DiskPressure .* is 5m\); about 5:09 left\n.*about 4:59 left/,
  );
});

it('starts no load under MemoryPressure that still has a cause', async () => {
  const { recovery, recorders, lines } = fakeNode('MemoryPressure', GI / 2, 220_000);
  await expect(recovery.beforeLoad(recorders)).rejects.toThrow('worker-1 has MemoryPressure before the load');
  expect(lines[0]).toBe('   3s  worker-1  waiting for MemoryPressure to end; at most 6:57 left');
});
