import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const LAB_DIR = process.env.LAB_DIR ?? join(homedir(), '.cache/nodetailor-lab');

export function lab(args: string[], input = '', env: NodeJS.ProcessEnv = {}): string {
  const options = {
    input,
    encoding: 'utf8',
    stdio: 'pipe',
    env: { ...process.env, ...env },
    maxBuffer: 2 ** 28,
  } as const;
  return execFileSync('lab/lab.sh', args, options);
}

/** Says so if it has not. */
export function hasLab(what: string): boolean {
  const isThere = process.getuid?.() === 0 && existsSync(join(LAB_DIR, 'k8s/bin/kubelet'));
  if (!isThere) console.log(`${what} were not measured: they need root and the lab (lab/README.md).`);
  return isThere;
}
