// A private folder for one run's drafts. It also keeps two runs from changing one output folder at once.
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { statOf } from './tree-plan.ts';

const PREFIX = '.nodetailor-staging-';
/** A run takes well under a second, so after this its process id is taken to be another program's. */
const LONGEST_RUN_MS = 60_000;

/** Waits for other runs, and removes what killed ones have left. The caller removes the folder that it gets. */
export function claimStaging(folder: string): string {
  for (;;) {
    const staging = fs.mkdtempSync(join(folder, `${PREFIX}${process.pid}-`));
    const others = fs
      .readdirSync(folder)
      .filter((name) => name.startsWith(PREFIX) && name !== basename(staging))
      .map((name) => join(folder, name));
    const inUse = others.filter(isInUse);
    if (inUse.length === 0) {
      for (const other of others) fs.rmSync(other, { recursive: true, force: true });
      return staging;
    }
    fs.rmdirSync(staging);
    // Two runs that see each other both step back, for different times.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10 + Math.random() * 90);
  }
}

function isInUse(staging: string): boolean {
  const pid = Number(/^(\d+)-/.exec(basename(staging).slice(PREFIX.length))?.[1] ?? 0);
  const age = Math.abs(Date.now() - (statOf(staging)?.mtimeMs ?? 0));
  if (pid === 0 || pid === process.pid || age > LONGEST_RUN_MS) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
