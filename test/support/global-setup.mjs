import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Builds the command that some tests run, and gives the tests one scratch folder. Vitest calls it for each project. */
export default function setUp() {
  if (process.env.NODETAILOR_SCRATCH) return undefined;
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
  const folder = mkdtempSync(join(tmpdir(), 'nodetailor-test-'));
  process.env.NODETAILOR_SCRATCH = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
