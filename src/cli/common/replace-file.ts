import { mkdirSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { reasonOf } from '../../core/values/wording.ts';
import { Failure } from './exit.ts';

/** A reader sees the old file or the whole new one. Missing folders are made, and a link is followed. */
export function replaceFile(path: string, content: string): void {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    // A pipe or a device, such as /dev/null, must not be renamed over.
    if (existing && !existing.isFile()) writeFileSync(path, content);
    else writeAndRename(existing ? realpathSync(path) : path, content, existing?.mode);
  } catch (error) {
    throw new Failure(`cannot write ${path}: ${reasonOf(error)}`);
  }
}

function writeAndRename(path: string, content: string, mode: number | undefined): void {
  const draft = join(dirname(path), `.nodetailor-${process.pid}.tmp`);
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, content, { mode, flush: true });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
