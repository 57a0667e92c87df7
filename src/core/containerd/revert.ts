// Takes our keys out of one of containerd's files, and keeps what others have edited in it since.
import { editToml, valueOfToml, type TomlChange } from '../formats/toml-edit.ts';
import { clone, getAt, isObject, leaves, sameJson, setAt, startsWithPath } from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { FLOAT_KEYS, fromNeutral, identifyKey, toNeutral, type Key } from './names.ts';
import { configVersionOf, type ConfigVersion } from './versions.ts';

export interface FileHistory {
  /** Before our edit. `undefined` if there was no file. */
  original: string | undefined;
  written: string;
  current: string;
}

/** `text: undefined` means that the file is to be removed. A problem never quotes the file. */
export type Reverted = { text: string | undefined } | { problem: string };

/** A key that somebody has given another value since keeps that value. */
export function revertFile({ original, written, current }: FileHistory): Reverted {
  if (current === written || current === original) return { text: original };
  const [before, ours, now] = [original ?? '', written, current].map(valueOfToml);
  if (!before || !ours || !now) return { problem: 'it is no longer valid TOML' };

  const result = clone(now);
  const changes = undoings(before, ours, now);
  for (const { path, value } of changes) setAt(result, path, value);
  const needed = new Set(changes.filter((change) => isStillNeeded(change, result, before)));
  for (const { path } of needed) setAt(result, path, getAt(now, path));

  const widened = changes
    .filter((change) => !needed.has(change))
    .map(({ path, value }) => ({ path: value === undefined ? emptiedTable(path, result, before) : path, value }));
  const text = editToml(current, widened, FLOAT_KEYS);
  if (text === undefined) return { problem: 'its tables no longer have the shape that they had' };
  return { text: original === undefined && text.trim() === '' ? undefined : text };
}

function undoings(before: JsonObject, ours: JsonObject, now: JsonObject): TomlChange[] {
  // `containerd config migrate` may have renamed every key since.
  const rename = (key: Key): Key => translate(key, configVersionOf(ours), configVersionOf(now));
  const isRenamed = configVersionOf(ours) !== configVersionOf(now);
  const find = (key: Key): Key => (isRenamed && getAt(now, key.path) === undefined ? rename(key) : key);
  const changes: TomlChange[] = [];

  for (const key of valuesOf(ours)) {
    const old = getAt(before, key.path);
    const found = find(key);
    if (sameJson(old, key.value) || !sameJson(getAt(now, found.path), found.value)) continue;
    changes.push({ path: found.path, value: old === undefined ? undefined : find({ ...key, value: old }).value });
  }
  // A key that we replaced by one with another name comes back, unless others have changed that one.
  const neutralName = (key: Key): string => identifyKey(toNeutral(key, configVersionOf(ours) === 4 ? 4 : 2).path);
  const undone = new Set(changes.map(({ path }) => neutralName({ path, value: getAt(now, path) ?? '' })));
  const removed = valuesOf(before).filter(({ path }) => getAt(ours, path) === undefined);
  return [...changes, ...removed.filter((key) => undone.has(neutralName(key))).map(find)];
}

function translate(key: Key, from: ConfigVersion, to: ConfigVersion): Key {
  return fromNeutral(toNeutral(key, from), to) ?? key;
}

function valuesOf(root: JsonObject): Key[] {
  return leaves(root).flatMap(([path, value]) => (isObject(value) ? [] : [{ path, value }]));
}

/** What others have added may rest on a key of ours: the file's version, or the type of a runtime. */
function isStillNeeded({ path, value }: TomlChange, result: JsonObject, before: JsonObject): boolean {
  if (value !== undefined) return false;
  if (path[0] === 'version') return !isEmpty(result.plugins) || result.imports !== undefined;
  if (path.at(-1) !== 'runtime_type') return false;
  // containerd 1 has no built-in runc while a file names any runtime.
  const table = path.slice(0, path.at(-2) === 'runc' ? -2 : -1);
  return valuesOf(result).some((key) => startsWithPath(key.path, table) && getAt(before, key.path) === undefined);
}

/** A table of ours must go with its last key: in containerd 1, even an empty one hides the defaults. */
function emptiedTable(path: Path, result: JsonObject, before: JsonObject): Path {
  const tables = path.map((_step, index) => path.slice(0, index + 1));
  return tables.find((table) => getAt(before, table) === undefined && isEmpty(getAt(result, table))) ?? path;
}

function isEmpty(value: Json | undefined): boolean {
  return value === undefined || (isObject(value) && Object.values(value).every(isEmpty));
}
