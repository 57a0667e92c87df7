// Writes rendered files into a folder: all of them or none, and so that the next run can finish one that was killed.
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { reasonOf } from '../../core/values/wording.ts';
import { Failure } from '../common/exit.ts';
import { SIGNALS } from '../common/signals.ts';
import { formatRecord, parseRecord, RECORD, type Entry } from './render-record.ts';
import { claimStaging } from './staging.ts';
import { obstacleTo, parentsOf, planTree, readFile, statOf } from './tree-plan.ts';
import type { Rendering, TreeFile, TreePlan } from './tree-plan.ts';

/** What takes back each step so far. */
type Undo = (() => void)[];

export function writeTree(folder: string, rendering: Rendering): Pick<TreePlan, 'remove' | 'left'> {
  // With a handler in place, a signal waits until this synchronous work is done.
  const defer = (): void => {};
  for (const signal of SIGNALS) process.on(signal, defer);
  const undo: Undo = [];
  try {
    makeFolder(resolve(folder), undo);
    const staging = claimStaging(folder);
    undo.push(() => fs.rmSync(staging, { recursive: true }));
    const plan = planTree(folder, readRecord(folder), rendering);
    carryOut(plan, folder, staging, undo);
    fs.rmSync(staging, { recursive: true });
    return plan;
  } catch (error) {
    const state = takeBack(undo) ? 'which is left as it was' : 'and the next run will finish what this one began';
    throw error instanceof Failure ? error : new Failure(`cannot write into ${folder}, ${state}: ${reasonOf(error)}`);
  } finally {
    for (const signal of SIGNALS) process.off(signal, defer);
  }
}

function takeBack(undo: Undo): boolean {
  try {
    for (const step of undo.toReversed()) step();
    return true;
  } catch {
    return false;
  }
}

function readRecord(folder: string): Entry[] {
  const path = join(folder, RECORD);
  const entries = statOf(path) ? parseRecord(fs.readFileSync(path, 'utf8')) : [];
  if (entries) return entries;
  throw new Failure(`${path} is damaged or from a newer nodetailor: remove the folder, or choose another`);
}

/** Writes the new files, and copies of the old, aside first. What follows needs no space, and neither does undoing it. */
function carryOut(plan: TreePlan, folder: string, staging: string, undo: Undo): void {
  let count = 0;
  const stage = (file: TreeFile): string => writeDraft(file, join(staging, String(count++)));
  const prepare = (path: string, file: TreeFile | undefined): (() => void) => {
    const [full, old] = [join(folder, path), readFile(folder, path)];
    const [draft, backup] = [file && stage(file), old && stage(old)];
    return () => {
      makeFolder(dirname(full), undo);
      if (draft) fs.renameSync(draft, full);
      else fs.unlinkSync(full);
      undo.push(() => (backup ? fs.renameSync(backup, full) : fs.unlinkSync(full)));
    };
  };

  const finalRecord = stage(recordFile(plan.after));
  const steps = [
    prepare(RECORD, recordFile(plan.during)),
    ...plan.remove.map((path) => prepare(path, undefined)),
    () => removeEmptyFolders(plan, folder, undo),
    ...plan.write.map((file) => prepare(file.path, file)),
    () => fs.renameSync(finalRecord, join(folder, RECORD)),
  ];
  for (const step of steps) step();
}

/** Only its owner reads it, since a short secret can be guessed from its file's fingerprint. */
function recordFile(entries: readonly Entry[]): TreeFile {
  return { path: RECORD, mode: 0o600, content: formatRecord(entries) };
}

function removeEmptyFolders({ dropped, write }: TreePlan, folder: string, undo: Undo): void {
  const needed = new Set(write.flatMap(({ path }) => parentsOf(path)));
  for (const path of new Set(dropped.flatMap(parentsOf).sort().reverse())) {
    const full = join(folder, path);
    const stats = obstacleTo(folder, path) === undefined ? statOf(full) : undefined;
    if (needed.has(path) || !stats?.isDirectory() || fs.readdirSync(full).length > 0) continue;
    fs.rmdirSync(full);
    undo.push(() => fs.mkdirSync(full, { mode: stats.mode }));
  }
}

function makeFolder(path: string, undo: Undo): void {
  if (fs.existsSync(path)) return;
  makeFolder(dirname(path), undo);
  // Another run may have made it meanwhile.
  if (fs.mkdirSync(path, { recursive: true }) === undefined) return;
  undo.push(() => fs.rmdirSync(path));
  fs.chmodSync(path, 0o755);
}

function writeDraft(file: TreeFile, path: string): string {
  if ('linkTo' in file) {
    fs.symlinkSync(file.linkTo, path);
    return path;
  }
  fs.writeFileSync(path, file.content, { mode: 0o600 });
  const keepsGroup =
    !file.owner || tryToGive(path, file.owner.uid, file.owner.gid) || tryToGive(path, -1, file.owner.gid);
  // Another group gets no more than everybody does.
  fs.chmodSync(path, keepsGroup ? file.mode : file.mode & (0o707 | ((file.mode & 0o007) << 3)));
  return path;
}

function tryToGive(path: string, uid: number, gid: number): boolean {
  try {
    fs.chownSync(path, uid, gid);
    return true;
  } catch {
    return false;
  }
}
