// What a newer nodetailor changes in its own files on a node. None of it alters a setting, so it needs no turn.
import { CONFIG_FILE, FLAGS_FILE, KUBELET_DROP_IN, MODULES_FILE, SYSCTL_FILE } from '../ensure/host-layout.ts';
import { DEFAULT_MODE, keepsExistingMode } from '../ensure/node-config.ts';
import { own } from '../values/json.ts';
import { digestOf, digestOfEntry } from './digest.ts';
import type { HostFacts } from './facts.ts';
import { askedMode, attributesFor, type Attributes, type WantedFile } from './files/file-edits.ts';
import { originalOf, SHARED, type FileRecord, type HostState } from './host-state.ts';
import { RELEASED_SCRIPTS } from './released-scripts.ts';
import { textOf } from './files/shared-files.ts';

export interface Touch extends Attributes {
  path: string;
  /** Absent if only the mode or the owner changes. */
  content?: string;
}

const SETTINGS_FILES = [CONFIG_FILE, FLAGS_FILE];
const SETTING = /^([A-Z_]+)=('.*')$/gm;
const KERNEL_FILES = [SYSCTL_FILE, MODULES_FILE];

/** The touches, and the record once they are made. */
export function planUpkeep(files: readonly WantedFile[], host: HostFacts): { touches: Touch[]; state: HostState } {
  const state = { ...host.state, files: { ...host.state.files } };
  const touches: Touch[] = [];
  for (const file of files) {
    const { path, content } = file;
    const [entry, known] = [host.entry(path), own(state.files, path)];
    if (!known && !entry && isNewHelper(file, files, host)) {
      touches.push({ path, content, mode: file.mode });
      // On a machine from `render` it stays, as the scripts that need it do.
      if (own(state.files, FLAGS_FILE)?.hadOriginal === false) {
        state.files[path] = { owner: SHARED, hadOriginal: false, written: digestOf(content), mode: file.mode };
      }
    }
    if (entry?.kind !== 'file') continue;
    if (file.keepExisting) {
      if (known && !known.hadOriginal) state.files[path] = { ...known, written: known.written ?? digestOf(content) };
      continue;
    }

    const isRenewed = entry.content !== content && isOutdated(file, files, host);
    const isAsWanted = isRenewed || digestOfEntry(entry) === digestOf(content);
    const takesAttributes = hasOutdatedAttributes(file, known, entry.mode, isAsWanted);
    const attributes = takesAttributes ? attributesFor(file, host) : { mode: entry.mode, account: entry.account };
    const differs =
      attributes.mode !== entry.mode || JSON.stringify(attributes.account) !== JSON.stringify(entry.account);
    if (isRenewed || differs) touches.push({ path, ...attributes, ...(isRenewed && { content }) });
    if (!known) continue;
    state.files[path] = {
      ...known,
      written: isAsWanted ? digestOf(content) : known.written,
      mode: takesAttributes ? askedMode(file, known.originalMode) : known.mode,
    };
  }
  return { touches, state };
}

function isScript({ path, content, source }: WantedFile): boolean {
  return source !== 'profile' && (content.startsWith('#!') || path === KUBELET_DROP_IN);
}

/** A file that the wrapper has come to need. It must not run ahead of a change that waits. */
function isNewHelper(file: WantedFile, files: readonly WantedFile[], host: HostFacts): boolean {
  const isHelper =
    file.source === 'shared' && ![...SETTINGS_FILES, ...KERNEL_FILES, KUBELET_DROP_IN].includes(file.path);
  if (!isHelper || !host.entry(FLAGS_FILE)) return false;
  return hasWantedSettings(files, host);
}

function hasWantedSettings(files: readonly WantedFile[], host: HostFacts): boolean {
  const wantedAt = (path: string): string => files.find((each) => each.path === path)?.content ?? '';
  return SETTINGS_FILES.every((path) => textOf(host.entry(path)) === wantedAt(path));
}

function isOutdated(file: WantedFile, files: readonly WantedFile[], host: HostFacts): boolean {
  const [entry, known] = [host.entry(file.path), own(host.state.files, file.path)];
  if (KERNEL_FILES.includes(file.path)) return known?.hadOriginal === true && lacksOnlyRenderedLines(file, known, host);
  const digest = digestOfEntry(entry) ?? '';
  const withoutValues = digestOf(textOf(entry).replace(SETTING, "$1=''"));
  const isUntouched =
    digest === known?.written || [digest, withoutValues].some((each) => RELEASED_SCRIPTS.includes(each));
  if (!isScript(file) || !isUntouched) return false;
  // The values that a profile fills in at the top of a script change only in a turn. A newer script may have more.
  const [present, wanted] = [settingsOf(textOf(entry)), settingsOf(file.content)];
  const keepsValues = [...wanted].every(([name, value]) => (present.get(name) ?? value) === value);
  return keepsValues && ([...wanted.keys()].every((name) => present.has(name)) || hasWantedSettings(files, host));
}

function settingsOf(script: string): Map<string, string> {
  return new Map([...script.matchAll(SETTING)].map(([, name = '', value = '']) => [name, value]));
}

/** 0.1.0 dropped the lines that `render` had put in these files. */
function lacksOnlyRenderedLines({ path, content }: WantedFile, { written }: FileRecord, host: HostFacts): boolean {
  const linesAt = (place: string): string[] => textOf(host.entry(place)).split('\n');
  const [present, rendered, wanted] = [linesAt(path), linesAt(originalOf(path)), content.split('\n')];
  return (
    written === undefined &&
    present.every((line) => wanted.includes(line)) &&
    wanted.every((line) => present.includes(line) || rendered.includes(line))
  );
}

/** Whether the mode and owner are an earlier nodetailor's choice, and not a profile's or somebody else's. */
function hasOutdatedAttributes(
  file: WantedFile,
  known: FileRecord | undefined,
  mode: number,
  isAsWanted: boolean,
): boolean {
  if (!known) return file.source === 'shared' && isAsWanted;
  if (known.mode !== undefined) return file.source !== 'profile' && isAsWanted && mode === known.mode;
  const wasDefault = mode === DEFAULT_MODE && (keepsExistingMode(file) || file.source !== 'profile');
  return wasDefault || mode === file.mode;
}
