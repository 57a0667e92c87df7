// Runs the engine on node1 with no agent, for tests of what happens on the host itself.
import { buildSync } from 'esbuild';
import { readFileSync } from 'node:fs';
import { onNode } from './lab.ts';

export async function installEngine(): Promise<void> {
  const { outputFiles } = buildSync({
    entryPoints: ['test/real/support/engine-driver.ts'],
    bundle: true,
    platform: 'node',
    loader: { '.sh': 'text' },
    write: false,
  });
  await onNode('node1', 'cat >/opt/driver.cjs', outputFiles[0]!.contents);
  await onNode('node1', 'cat >/opt/node; chmod +x /opt/node', readFileSync(process.execPath));
}

/** With `null`, a revert. */
export async function runEngine(spec: object | null, deadlineMs = 40_000): Promise<any> {
  const outcome = await onNode('node1', `/opt/node /opt/driver.cjs "$(cat)" ${deadlineMs}`, JSON.stringify(spec));
  if (process.env.SHOW) process.stderr.write(outcome);
  return JSON.parse(outcome);
}
