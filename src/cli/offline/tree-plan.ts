// Decides what a render may write and remove in a folder, from its record and what is there now.
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { OutputFile } from '../../core/render/target.ts';
import { Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';
import { fingerprintOf, type Entry } from './render-record.ts';

export interface Rendering {
  target: string;
  /** `prefix` is the subfolder, with its slash, that all of a profile's paths start with; or empty. */
  outputs: { profile: string; prefix: string; files: OutputFile[] }[];
  /** The files that it was made from. */
  inputs: fs.Stats[];
}

export type TreeFile = ({ linkTo: string } | { mode: number; content: string | Buffer }) & {
  path: string;
  owner?: { uid: number; gid: number };
};

export interface TreePlan {
  write: TreeFile[];
  remove: string[];
  /** Paths that are no longer rendered, whether or not they are still there. */
  dropped: string[];
  /** Earlier files that stay, since they were edited or nothing says whose they are. */
  left: string[];
  /** The record while the run lasts. It accepts each file's old and new content, so any later run can finish this one. */
  during: Entry[];
  after: Entry[];
}

const READ_BY_OTHERS = 0o044;

export function planTree(folder: string, recorded: readonly Entry[], rendering: Rendering): TreePlan {
  const { target, outputs, inputs } = rendering;
  const entries = withProfiles(recorded, rendering);
  const own = entries.filter((entry) => belongsTo(entry, rendering));
  const others = entries.filter((entry) => !belongsTo(entry, rendering));
  const isIntact = ({ path, fingerprint }: Entry): boolean => {
    const found = readFile(folder, path);
    return found !== undefined && fingerprintOf(found) === fingerprint;
  };
  const shared = byPath(others.filter(isIntact));
  const replaceable = byPath(own.filter((entry) => isIntact(entry) && !shared.has(entry.path)));
  const ownPaths = new Set(own.map(({ path }) => path));
  const ownFolders = new Set([...ownPaths].flatMap(parentsOf));

  const write: TreeFile[] = [];
  const added: Entry[] = [];
  const obstacles = new Set<string>();
  for (const { profile, files } of outputs) {
    for (const file of files) {
      const { path } = file;
      const entry = {
        path,
        profile,
        target,
        fingerprint: fingerprintOf(file),
        ...('mode' in file && { mode: file.mode }),
      };
      const [found, earlier, blocker] = [readFile(folder, path), replaceable.get(path), obstacleTo(folder, path)];
      const isFree =
        blocker === undefined ? isVacant(join(folder, path), ownFolders.has(path)) : replaceable.has(blocker);
      if (isFree || (found && earlier)) {
        write.push(found && earlier ? asTightened(file, found, earlier.mode) : file);
        added.push(entry);
      } else if (!found || !standsInFor(found, file)) {
        obstacles.add(blocker ?? path);
      } else if (shared.has(path)) {
        // A file with the right content that no render wrote stays its author's, so only this one is recorded.
        added.push(entry);
      }
    }
  }

  const rendered = new Set(outputs.flatMap(({ files }) => files.map(({ path }) => path)));
  const dropped = [...ownPaths].filter((path) => !rendered.has(path));
  const remove = dropped.filter((path) => replaceable.has(path));
  refuseInputs(folder, [...rendered, ...remove], inputs);
  refuseObstacles(folder, obstacles, shared);

  const edited = dropped.filter((path) => !replaceable.has(path) && !shared.has(path) && readFile(folder, path));
  const unclaimed = [...shared.values()].filter((entry) => entry.target === target && entry.profile === undefined);
  const kept = others.filter(({ path }) => readFile(folder, path) && !replaceable.has(path));
  const left = [...edited, ...unclaimed.map(({ path }) => path)];
  return { write, remove, dropped, left, during: [...entries, ...added], after: [...kept, ...added] };
}

/** Format 1 did not name a tree's profile. A render that writes over part of such a tree takes its place. */
function withProfiles(entries: readonly Entry[], { target, outputs }: Rendering): Entry[] {
  const isUnnamed = (entry: Entry): boolean => entry.profile === undefined && entry.target === target;
  const unnamed = new Set(entries.filter(isUnnamed).map(({ path }) => path));
  const successors = outputs.filter(({ files }) => files.some(({ path }) => unnamed.has(path)));
  return entries.map((entry) => {
    const successor = isUnnamed(entry) && successors.find(({ prefix }) => entry.path.startsWith(prefix));
    return successor ? { ...entry, profile: successor.profile } : entry;
  });
}

/** A merge is named `a+b`. Its tree of files holds all that the tree of `a` did, and takes its place. */
function belongsTo({ profile: earlier, target }: Entry, rendering: Rendering): boolean {
  if (earlier === undefined || target !== rendering.target) return false;
  return rendering.outputs.some(({ profile }) =>
    target === 'files' ? earlier.split('+').every((name) => profile.split('+').includes(name)) : earlier === profile,
  );
}

/** The earliest entry of each path. */
function byPath(entries: readonly Entry[]): Map<string, Entry> {
  return new Map(entries.toReversed().map((entry) => [entry.path, entry]));
}

function isVacant(path: string, isOwnFolder: boolean): boolean {
  const stats = statOf(path);
  return stats === undefined || (stats.isDirectory() && isOwnFolder);
}

function standsInFor(found: TreeFile, file: OutputFile): boolean {
  const isExposed = 'mode' in found && 'mode' in file && (found.mode & ~file.mode & READ_BY_OTHERS) !== 0;
  return fingerprintOf(found) === fingerprintOf(file) && !isExposed;
}

/** The new file, with the old one's owner and without the permissions that the user took from it. */
function asTightened(file: OutputFile, found: TreeFile, renderedMode: number | undefined): TreeFile {
  if (!('mode' in file) || !('mode' in found)) return file;
  // With no mode on record, a missing execute bit may just be the profile's earlier choice.
  const executeBits = (found.mode & 0o444) >> 2;
  const taken = renderedMode === undefined ? ~(found.mode | executeBits) : renderedMode & ~found.mode;
  return { ...found, content: file.content, mode: file.mode & ~taken };
}

function refuseInputs(folder: string, paths: readonly string[], inputs: readonly fs.Stats[]): void {
  for (const path of paths) {
    const stats = obstacleTo(folder, path) === undefined ? statOf(join(folder, path)) : undefined;
    if (stats && inputs.some(({ dev, ino }) => dev === stats.dev && ino === stats.ino)) {
      const shown = printable(join(folder, path));
      throw new Failure(`nothing was written: ${shown} is an input of this command. Choose another folder for --out`);
    }
  }
}

function refuseObstacles(folder: string, paths: ReadonlySet<string>, shared: ReadonlyMap<string, Entry>): void {
  if (paths.size === 0) return;
  const lines = [...paths].map((path) => {
    const entry = shared.get(path);
    const whose = entry
      ? `rendered from ${entry.profile ?? 'another profile'} with --to ${entry.target}`
      : 'made or edited by someone else';
    return `\n  ${printable(`${join(folder, path)} (${whose})`)}`;
  });
  throw new Failure(
    `nothing was written: these are in the way. Remove them, or choose another folder:${lines.join('')}`,
  );
}

export function statOf(path: string): fs.Stats | undefined {
  return fs.lstatSync(path, { throwIfNoEntry: false });
}

/** The file or link at a path, unless a link on the way could lead out of the tree. */
export function readFile(folder: string, path: string): TreeFile | undefined {
  const full = join(folder, path);
  const stats = obstacleTo(folder, path) === undefined ? statOf(full) : undefined;
  if (stats?.isSymbolicLink()) return { path, linkTo: fs.readlinkSync(full) };
  if (!stats?.isFile()) return undefined;
  return { path, content: fs.readFileSync(full), mode: stats.mode & 0o777, owner: { uid: stats.uid, gid: stats.gid } };
}

export function parentsOf(path: string): string[] {
  const steps = path.split('/').slice(0, -1);
  return steps.map((_, index) => steps.slice(0, index + 1).join('/'));
}

/** The first step on the way to a path that is not a real folder. */
export function obstacleTo(folder: string, path: string): string | undefined {
  for (const parent of parentsOf(path)) {
    const stats = statOf(join(folder, parent));
    if (!stats) return undefined;
    if (!stats.isDirectory()) return parent;
  }
  return undefined;
}
