// Finds the files under a folder that may be node configuration, and keeps no others.
import { readdirSync, statSync, type Dirent } from 'node:fs';
import { join, relative, sep } from 'node:path';
import type { FoundFile } from '../../core/check/repo-files.ts';
import { isWorthOpening, isWorthParsing } from '../../core/check/repo-markers.ts';
import { decodeText } from '../../core/formats/source.ts';
import { compareText } from '../../core/values/json.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { foldersAbove, GitIgnore } from './git-ignore.ts';
import { KUSTOMIZATION_NAMES, markPatches } from './kustomize-patches.ts';

/** Version control and package folders are never configuration. */
const SKIPPED_FOLDERS = ['.git', 'node_modules', '.terraform'];

export interface WalkOptions {
  heedGitIgnore: boolean;
  /** Keeps every file with such a name, whatever it holds, and no other. */
  names?: RegExp | undefined;
  /** Its result is valid until the next call. */
  read(path: string): Buffer;
}

/** In the kubelet's order: by name, each subfolder in its place, links to folders not followed. */
export function walkFolder(root: string, options: WalkOptions): FoundFile[] {
  const files: FoundFile[] = [];
  const kustomizations = foldersAbove(root).flatMap((parent) =>
    KUSTOMIZATION_NAMES.map((name) => relative('.', join(parent, name))),
  );
  visitFolder(root, options.heedGitIgnore ? GitIgnore.above(root) : undefined);
  markPatches(files, kustomizations);
  return files;

  function visitFolder(folder: string, inherited: GitIgnore | undefined): void {
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => compareText(a.name, b.name));
    const rules = entries.some(({ name }) => name === '.gitignore') ? inherited?.withRulesOf(folder) : inherited;
    const prefix = join(folder, 'x').slice(0, -1);
    for (const entry of entries) {
      const path = prefix + entry.name;
      try {
        if (!entry.isDirectory()) visitFile(path, entry, rules);
        else if (!SKIPPED_FOLDERS.includes(entry.name) && !rules?.ignores(`${entry.name}/`)) {
          visitFolder(path, rules?.enter(entry.name));
        }
      } catch (error) {
        files.push({ file: entry.isDirectory() ? path + sep : path, content: '', unreadable: reasonOf(error) });
      }
    }
  }

  function visitFile(path: string, entry: Dirent, rules: GitIgnore | undefined): void {
    const isWanted = options.names ? options.names.test(entry.name) : isWorthOpening(entry.name);
    if (!isWanted || !(entry.isFile() || leadsToFile(path))) return;
    if (KUSTOMIZATION_NAMES.includes(entry.name)) kustomizations.push(path);
    if (rules?.ignores(entry.name)) return;
    const bytes = options.read(path);
    if (options.names || isWorthParsing(path, textToSearch(bytes))) {
      files.push({ file: path, content: Buffer.from(bytes) });
    }
  }
}

/** A dangling .conf link stops a kubelet, so it is worth the error that reading it gives. */
function leadsToFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return path.endsWith('.conf');
  }
}

/** Markers are ASCII, so only a byte-order mark calls for real decoding. */
function textToSearch(bytes: Buffer): string {
  const hasMark = bytes[0] === 0xef || bytes[0] === 0xfe || bytes[0] === 0xff;
  if (hasMark) return decodeText(bytes) ?? bytes.toString('latin1');
  return bytes.subarray(0, 64).includes(0) ? '' : bytes.toString('latin1');
}
