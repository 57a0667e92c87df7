// Notes when a lab node is cordoned and uncordoned.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export interface CordonChange {
  isCordoned: boolean;
  /** In milliseconds since 1970. */
  at: number;
}

/** Runs `work`, and returns each change of the node's cordon from then until the node is uncordoned after it. */
export async function cordonsDuring(node: string, work: () => Promise<unknown>): Promise<CordonChange[]> {
  const args = ['kubectl', 'get', 'node', node, '--watch', '-o', 'jsonpath={.spec.unschedulable}{"\\n"}'];
  // In a process group of its own, so that kubectl ends with the script that started it.
  const watch = spawn('lab/lab.sh', args, { stdio: ['ignore', 'pipe', 'inherit'], detached: true });
  const lines = createInterface(watch.stdout);
  const changes: CordonChange[] = [];
  const isCordoned = (): boolean => changes.at(-1)?.isCordoned ?? false;
  lines.on('line', (line) => {
    if ((line === 'true') !== isCordoned()) changes.push({ isCordoned: line === 'true', at: Date.now() });
  });
  try {
    await once(lines, 'line');
    await work();
    const signal = AbortSignal.timeout(60_000);
    while (isCordoned()) await once(lines, 'line', { signal });
    return changes;
  } finally {
    if (watch.pid !== undefined && watch.exitCode === null) process.kill(-watch.pid);
  }
}
