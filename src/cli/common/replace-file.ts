// Writes a command's output file in one step.
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  chownSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  type Stats,
} from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { reasonOf } from '../../core/values/wording.ts';
import { Failure } from './exit.ts';

const MOST_LINKS = 40;

/** A reader sees the old file or the whole new one. Missing folders are made, and a link is followed. */
export function replaceFile(path: string, content: string): void {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    // A pipe or a device, such as /dev/null, must not be renamed over.
    if (existing && !existing.isFile()) writeFileSync(path, content);
    else writeAndRename(destinationOf(path), content, existing);
  } catch (error) {
    throw new Failure(`cannot write ${path}: ${reasonOf(error)}`);
  }
}

/** The absolute path that a write to `path` reaches, through every link, whether or not a file is there yet. */
export function destinationOf(path: string, linksLeft = MOST_LINKS): string {
  // Unlike the plain one, the native call takes ".." after a link as the kernel does.
  const real = attempt(() => realpathSync.native(path));
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const folder = destinationOf(dirname(path), linksLeft);
  const place = join(folder, basename(path));
  const target = linksLeft > 0 ? attempt(() => readlinkSync(place)) : undefined;
  if (target === undefined) return place;
  return destinationOf(isAbsolute(target) ? target : `${folder}/${target}`, linksLeft - 1);
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Not write-file-atomic: it takes a short write for a whole one, so a full disk would leave a cut file in place. */
function writeAndRename(path: string, content: string, existing: Stats | undefined): void {
  const draft = join(dirname(path), `.nodetailor-${randomBytes(4).toString('hex')}.tmp`);
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, content, { mode: existing?.mode, flag: 'wx', flush: true });
    if (existing) {
      // Only root may give a file away, and some file systems have neither owners nor modes.
      attempt(() => chownSync(draft, existing.uid, existing.gid));
      attempt(() => chmodSync(draft, existing.mode));
    }
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
