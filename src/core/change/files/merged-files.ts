// Files that belong to the node and hold only some keys of ours, as containerd's configuration does.
import { revertFile } from '../../containerd/revert.ts';
import { DEFAULT_MODE } from '../../ensure/node-config.ts';
import { own } from '../../values/json.ts';
import { digestOf, digestOfEntry } from '../digest.ts';
import type { Entry, HostFacts } from '../facts.ts';
import type { Attributes, FileEdit, FileEdits } from './file-edit.ts';
import { originalOf, type FileRecord } from '../host-state.ts';
import { actorOf } from '../owners.ts';

export interface MergedFile {
  path: string;
  content: string;
  /** The file without our keys. Absent if there would be none. */
  base: string | undefined;
  /** One of our keys holds a login, so only the file's owner may read it. */
  isPrivate: boolean;
}

export function contentOf(entry: Entry | undefined): string | undefined {
  return entry?.kind === 'file' ? entry.content : undefined;
}

/** Whether writing its text back would give the same bytes. */
export function isWholeText(entry: Entry | undefined): boolean {
  return entry === undefined || (entry.kind === 'file' && digestOfEntry(entry) === digestOf(entry.content));
}

/** What the file would hold if the actor took back what it wrote. What others have edited since stays. */
export function withoutOurs(path: string, host: HostFacts): { text: string | undefined } | { problem: string } {
  const [entry, known] = [host.entry(path), own(host.state.files, path)];
  const current = contentOf(entry);
  if (known?.owner !== actorOf(host)) return { text: current };
  const original = known.hadOriginal ? contentOf(host.entry(originalOf(path))) : undefined;
  if (known.merged === undefined) {
    const isOurs = !entry || (known.written ?? digestOfEntry(entry)) === digestOfEntry(entry);
    return { text: isOurs ? original : current };
  }
  if (!isWholeText(entry)) return { problem: `${path} is no longer a plain file of text` };
  return current === undefined ? { text: undefined } : revertFile({ original, written: known.merged, current });
}

export function merge({ path, content, base, isPrivate }: MergedFile, host: HostFacts, plan: FileEdits): void {
  const known = own(host.state.files, path);
  const found = attributesAsFound(path, known, host);
  const attributes = { ...found, mode: isPrivate ? found.mode & 0o700 : found.mode };
  plan.records[path] = {
    owner: actorOf(host),
    hadOriginal: base !== undefined,
    originalMode: found.mode,
    written: digestOf(content),
    mode: attributes.mode,
    merged: content,
  };
  const edit = editOf(path, { content, ...attributes }, host);
  const original = editOf(originalOf(path), base === undefined ? undefined : { content: base, ...found }, host);
  // The original of an earlier installation, or of a record that was lost, exists nowhere else.
  if (original?.guard && original.existed && known?.owner !== actorOf(host)) original.guard.copyAs = path;
  if (original) (edit || !original.source || original.guard?.copyAs ? plan.edits : plan.rebased).push(original);
  if (edit) plan.edits.push(edit);
}

/** False if our keys cannot be told from the rest any more. */
export function unmerge(path: string, known: FileRecord, host: HostFacts, { edits }: FileEdits): boolean {
  const base = withoutOurs(path, host);
  if ('problem' in base) return false;
  const source = base.text === undefined ? undefined : { content: base.text, ...attributesAsFound(path, known, host) };
  for (const edit of [editOf(path, source, host), editOf(originalOf(path), undefined, host)]) {
    if (edit) edits.push(edit);
  }
  return true;
}

/** A mode that somebody else has set since is the file's own. */
function attributesAsFound(path: string, known: FileRecord | undefined, host: HostFacts): Attributes {
  const entry = host.entry(path);
  const isOurMode = known !== undefined && (!entry || entry.mode === known.mode);
  return { mode: (isOurMode ? known.originalMode : entry?.mode) ?? DEFAULT_MODE, account: entry?.account };
}

/** Absent if the path is already so. */
function editOf(
  path: string,
  source: ({ content: string } & Attributes) | undefined,
  host: HostFacts,
): FileEdit | undefined {
  const entry = host.entry(path);
  const guard = { before: digestOfEntry(entry), after: source && digestOf(source.content) };
  if (guard.before === guard.after && entry?.mode === source?.mode) return undefined;
  return { path, existed: entry !== undefined, guard, ...(source && { source }) };
}
