// The edits that give a host the wanted files, and destroy nothing that somebody else wrote.
import { keepsExistingMode, DEFAULT_MODE, type NodeFile } from '../../ensure/node-config.ts';
import { own, sortedEntries } from '../../values/json.ts';
import { digestOf, digestOfEntry } from '../digest.ts';
import type { HostFacts } from '../facts.ts';
import type { Attributes, FileEdit, FileEdits } from './file-edit.ts';
import { originalOf, SHARED, type FileRecord } from '../host-state.ts';
import { differsOnlyInBan, isStillTuned } from '../kernel/irqbalance.ts';
import { merge, unmerge, type MergedFile } from './merged-files.ts';
import { actorOf } from '../owners.ts';

export interface WantedFile extends NodeFile {
  /** A profile spells it out; nodetailor makes it for one owner; or it carries every owner's settings. */
  source: 'profile' | 'generated' | 'shared';
}

export type { Attributes, FileEdit };

export function planFiles(files: readonly WantedFile[], merged: readonly MergedFile[], host: HostFacts): FileEdits {
  const plan: FileEdits = { edits: [], rebased: [], records: {}, left: [] };
  for (const file of files) (file.keepExisting ? seed : replace)(file, host, plan);
  for (const file of merged) merge(file, host, plan);
  const named = new Set(files.map(({ path }) => path));
  for (const [path, known] of sortedEntries(host.state.files)) {
    if (own(plan.records, path)) continue;
    const isReleased = [SHARED, actorOf(host)].includes(known.owner) && !isStillTuned(path, named, host);
    if (named.has(path) || isReleased) giveBack(path, known, host, plan);
    else plan.records[path] = known;
  }
  return plan;
}

function seed(file: WantedFile, host: HostFacts, plan: FileEdits): void {
  const known = own(host.state.files, file.path);
  if (known?.hadOriginal) return;
  if (!host.entry(file.path)) replace(file, host, plan);
  else if (known) plan.records[file.path] = { ...known, owner: actorOf(host) };
}

function replace(file: WantedFile, host: HostFacts, { edits, records }: FileEdits): void {
  const { path, content } = file;
  const [entry, known] = [host.entry(path), own(host.state.files, path)];
  const [before, after] = [digestOfEntry(entry), digestOf(content)];
  const attributes = attributesFor(file, host);
  const isRoots = !file.isSecret || known?.isSecret === true || (entry?.account?.uid ?? 0) === 0;
  const isRight = before === after && entry?.mode === attributes.mode && isRoots;
  // A file that was right when we came is not ours to take away later.
  if (!known && isRight) return;

  const isShared = file.source === 'shared';
  const owner = isShared ? SHARED : actorOf(host);
  const { hadOriginal, originalMode } = known ?? { hadOriginal: entry !== undefined, originalMode: entry?.mode };
  records[path] = {
    owner,
    hadOriginal,
    originalMode,
    written: after,
    mode: askedMode(file, originalMode),
    ...(file.isSecret && { isSecret: true }),
  };
  if (isRight) return;

  if (!known && entry) {
    // One is there only if an earlier record was lost.
    const stale = digestOfEntry(host.entry(originalOf(path)));
    const guard = { before: stale, after: before, copyAs: stale !== undefined && stale !== before ? path : undefined };
    edits.push({ path: originalOf(path), existed: stale !== undefined, source: { copyOf: path }, guard });
  }
  const isOurs = known?.owner === owner && before === known.written;
  const needsCopy = known && entry && before !== after && !isOurs && before !== originalDigest(path, known, host);
  const guard = { before, after, copyAs: needsCopy ? path : undefined };
  edits.push({ path, existed: entry !== undefined, source: { content, ...attributes }, guard, isShared });
}

export function askedMode(file: NodeFile, originalMode: number | undefined): number {
  return keepsExistingMode(file) ? (originalMode ?? DEFAULT_MODE) : file.mode;
}

/** A file keeps its owner, unless it is from a Secret, and its mode unless one is given. A mode that somebody has tightened since stays tight. */
export function attributesFor(file: NodeFile, host: HostFacts): Attributes {
  const [entry, known] = [host.entry(file.path), own(host.state.files, file.path)];
  if (file.isSecret || (file.isOnlyHardened && !entry)) return { mode: file.mode };
  if (!known) return { mode: askedMode(file, entry?.mode), account: entry?.account };

  const asked = askedMode(file, known.originalMode);
  const mayLoosen = entry?.mode === (known.mode ?? DEFAULT_MODE) && !file.isOnlyHardened;
  const mode = keepsExistingMode(file) && !mayLoosen ? asked & (entry?.mode ?? asked) : asked;
  const original = known.hadOriginal ? host.entry(originalOf(file.path))?.account : undefined;
  // 0.1.0 recorded no mode, and gave every file to root.
  const wasGivenToRoot = known.mode === undefined && entry?.account?.uid === 0 && entry.account.gid === 0;
  return { mode, account: (wasGivenToRoot ? original : entry?.account) ?? original ?? entry?.account };
}

function originalDigest(path: string, { hadOriginal }: FileRecord, host: HostFacts): string | undefined {
  return hadOriginal ? digestOfEntry(host.entry(originalOf(path))) : undefined;
}

function giveBack(path: string, known: FileRecord, host: HostFacts, plan: FileEdits): void {
  if (known.merged !== undefined && unmerge(path, known, host, plan)) return;
  const { edits, left } = plan;
  const entry = host.entry(path);
  const [before, original] = [digestOfEntry(entry), originalDigest(path, known, host)];
  const isShared = known.owner === SHARED;
  const isKnown = (before !== undefined && [known.written, original].includes(before)) || differsOnlyInBan(path, host);
  const isForeign = entry !== undefined && !isKnown;
  // A shared file would keep our settings in effect, and without a digest the content may well be ours.
  const staysForeign = isForeign && (before === undefined || (!isShared && known.written !== undefined));
  const guard = { before, after: original, copyAs: isForeign ? path : undefined };

  if (staysForeign) {
    left.push(path);
  } else if (original !== undefined) {
    edits.push({ path, existed: entry !== undefined, source: { copyOf: originalOf(path) }, guard, isShared });
  } else if (entry) {
    edits.push({ path, existed: true, guard, isShared });
  }
  if (original === undefined) return;
  const copyAs = staysForeign ? path : undefined;
  edits.push({ path: originalOf(path), existed: true, guard: { before: original, after: undefined, copyAs } });
}
