// What the formats for CI are made from, and how they name a file.
import { relative, resolve, sep } from 'node:path';
import type { Diagnostic } from '../../core/values/diagnostic.ts';

export interface CiReport {
  diagnostics: readonly Diagnostic[];
  skipped: readonly { file: string; reason: string }[];
}

/** GitHub looks a file up from the top of the checkout, whichever folder the step runs in. */
export function pathInRepository(file: string): string {
  const root = process.env.GITHUB_WORKSPACE || process.cwd();
  return relative(root, resolve(file)).split(sep).join('/') || '.';
}
