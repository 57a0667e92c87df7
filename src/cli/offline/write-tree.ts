// Writes rendered files into a folder: all of them or none, and never over a file that someone else wrote.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { OutputFile } from '../../core/render/target.ts';
import { isCleanPath } from '../../core/values/names.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { Failure } from '../common/exit.ts';
import { SIGNALS } from '../common/signals.ts';

/** Lists what we wrote, so that a later run can tell its own files from the user's. */
const RECORD = '.nodetailor-render.json';
const RECORD_VERSION = 1;

/** Fingerprints by relative path. */
type Owned = Map<string, string>;

export function writeTree(folder: string, files: readonly OutputFile[]): void {
  // With a handler in place, a signal waits until this synchronous work is done.
  const defer = (): void => {};
  for (const signal of SIGNALS) process.on(signal, defer);
  try {
    const previous = readRecord(folder);
    const stale = [...previous].filter(
      ([path, print]) => isReachable(folder, path) && fingerprintOnDisk(join(folder, path)) === print,
    );
    const ours = new Set(stale.map(([path]) => path));
    refuseForeignFiles(folder, files, ours);
    // Someone else's file that already has the right content stays theirs.
    const isTheirs = ({ path }: OutputFile): boolean =>
      !ours.has(path) && isReachable(folder, path) && statOf(join(folder, path))?.isDirectory() === false;
    const written = files.filter((file) => !isTheirs(file));
    replace(folder, [...written, recordOf(written)], [...ours]);
  } catch (error) {
    throw error instanceof Failure
      ? error
      : new Failure(`cannot write into ${folder}, which is left as it was: ${reasonOf(error)}`);
  } finally {
    for (const signal of SIGNALS) process.off(signal, defer);
  }
}

function hash(content: string | Buffer): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}

function fingerprint(file: OutputFile): string {
  return 'linkTo' in file ? `link:${file.linkTo}` : hash(file.content);
}

function statOf(path: string): fs.Stats | undefined {
  return fs.lstatSync(path, { throwIfNoEntry: false });
}

function fingerprintOnDisk(path: string): string | undefined {
  const stats = statOf(path);
  if (!stats) return undefined;
  if (stats.isSymbolicLink()) return `link:${fs.readlinkSync(path)}`;
  return stats.isFile() ? hash(fs.readFileSync(path)) : 'other';
}

function recordOf(files: readonly OutputFile[]): OutputFile {
  const record = {
    version: RECORD_VERSION,
    files: Object.fromEntries(files.map((file) => [file.path, fingerprint(file)])),
  };
  return { path: RECORD, mode: 0o644, content: `${JSON.stringify(record, null, 2)}\n` };
}

function readRecord(folder: string): Owned {
  const path = join(folder, RECORD);
  if (!statOf(path)) return new Map();
  try {
    const record = JSON.parse(fs.readFileSync(path, 'utf8')) as { version: number; files: Record<string, string> };
    if (record.version === RECORD_VERSION) {
      return new Map(Object.entries(record.files).filter(([file]) => isCleanPath(`/${file}`)));
    }
  } catch {
    // Reported below, like a version that we do not know.
  }
  throw new Failure(`${path} is damaged or from a newer nodetailor: remove the folder, or choose another`);
}

function parentsOf(path: string): string[] {
  const steps = path.split('/').slice(0, -1);
  return steps.map((_, index) => steps.slice(0, index + 1).join('/'));
}

/** The first step on the way to a path that is not a real folder. A link could lead out of the tree. */
function obstacleTo(folder: string, path: string): string | undefined {
  for (const parent of parentsOf(path)) {
    const stats = statOf(join(folder, parent));
    if (!stats) return undefined;
    if (!stats.isDirectory()) return parent;
  }
  return undefined;
}

function isReachable(folder: string, path: string): boolean {
  return obstacleTo(folder, path) === undefined;
}

function refuseForeignFiles(folder: string, files: readonly OutputFile[], ours: ReadonlySet<string>): void {
  const foreign = files.flatMap((file) => {
    const obstacle = obstacleTo(folder, file.path);
    if (obstacle !== undefined) return ours.has(obstacle) ? [] : [obstacle];
    const found = fingerprintOnDisk(join(folder, file.path));
    const holdsOnlyOurs = found === 'other' && [...ours].some((path) => path.startsWith(`${file.path}/`));
    return found === undefined || found === fingerprint(file) || ours.has(file.path) || holdsOnlyOurs
      ? []
      : [file.path];
  });
  if (foreign.length === 0) return;
  const list = [...new Set(foreign)].map((path) => `\n  ${join(folder, path)}`).join('');
  throw new Failure(`nothing was written: these are in the way, and were made or edited by someone else:${list}`);
}

/** Writes everything aside first. What follows is renames, and each is undone if a later one fails. */
function replace(folder: string, files: readonly OutputFile[], previous: readonly string[]): void {
  const undo: (() => void)[] = [];
  const makeFolder = (path: string): void => {
    if (fs.existsSync(path)) return;
    makeFolder(dirname(path));
    fs.mkdirSync(path);
    undo.push(() => fs.rmdirSync(path));
    fs.chmodSync(path, 0o755);
  };
  const move = (from: string, to: string): void => {
    fs.renameSync(from, to);
    undo.push(() => fs.renameSync(to, from));
  };

  try {
    makeFolder(resolve(folder));
    const staging = fs.mkdtempSync(join(folder, '.nodetailor-staging-'));
    undo.push(() => fs.rmSync(staging, { recursive: true }));
    files.forEach((file, index) => stage(file, join(staging, `new-${index}`)));

    const leaving = new Set([...previous, ...files.map(({ path }) => path)]);
    for (const [index, path] of [...leaving].entries()) {
      const isThere = isReachable(folder, path) && statOf(join(folder, path))?.isDirectory() === false;
      if (isThere) move(join(folder, path), join(staging, `old-${index}`));
    }
    for (const path of new Set(previous.flatMap(parentsOf).sort().reverse())) {
      const full = join(folder, path);
      if (fs.readdirSync(full).length > 0 || files.some((file) => file.path.startsWith(`${path}/`))) continue;
      fs.rmdirSync(full);
      undo.push(() => fs.mkdirSync(full));
    }
    files.forEach(({ path }, index) => {
      makeFolder(dirname(join(folder, path)));
      move(join(staging, `new-${index}`), join(folder, path));
    });
    fs.rmSync(staging, { recursive: true });
  } catch (error) {
    for (const step of undo.reverse()) step();
    throw error;
  }
}

function stage(file: OutputFile, path: string): void {
  if ('linkTo' in file) return fs.symlinkSync(file.linkTo, path);
  fs.writeFileSync(path, file.content, { mode: 0o600 });
  fs.chmodSync(path, file.mode);
}
