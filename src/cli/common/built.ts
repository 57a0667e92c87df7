// What the build leaves beside the command, for pods to run.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Program } from '../../cluster/shared/code-bundle.ts';

export function builtText(name: string): string {
  return readFileSync(join(__dirname, `${name}.cjs`), 'utf8');
}

export function builtProgram(name: string): Program {
  return { loader: builtText('loader'), packed: readFileSync(join(__dirname, `${name}.br`)) };
}
