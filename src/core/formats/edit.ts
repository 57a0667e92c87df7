// Changes to a document as a list of places and values. They touch nothing else, so unknown fields survive.
import { getAt, isObject, own, sameJson, type Json, type JsonObject, type Path } from '../values/json.ts';

/** `add` makes a new key, or appends to a list; `replace` overwrites. The parent always exists. */
export interface Edit {
  op: 'add' | 'replace';
  path: Path;
  value: Json;
}

/** The smallest edits that put `value` at `path`, or none if it is there. Missing parents are made as maps. */
export function editsToPut(root: Json, path: Path, value: Json): Edit[] {
  if (path.length === 0) return difference([], root, value);
  const parentPath = path.slice(0, -1);
  const parent = getAt(root, parentPath);
  const isContainer = typeof path.at(-1) === 'number' ? Array.isArray(parent) : isObject(parent);
  // An empty map is written anew, since in a file it has no lines to add to.
  const isEmptyMap = isObject(parent) && parentPath.length > 0 && Object.keys(parent).length === 0;
  if (!isContainer || isEmptyMap) return editsToPut(root, parentPath, { [String(path.at(-1))]: value });
  return difference(path, getAt(root, path), value);
}

function difference(path: Path, before: Json | undefined, after: Json): Edit[] {
  if (before === undefined) return [{ op: 'add', path, value: after }];
  if (before === after) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length > 0 && after.length >= before.length) {
    const edits: Edit[] = [];
    for (const [index, item] of after.entries()) {
      if (item === before[index]) continue;
      for (const edit of difference([...path, index], before[index], item)) edits.push(edit);
    }
    return edits;
  }
  if (isObject(before) && isObject(after)) {
    const keys = Object.keys(before);
    if (keys.length > 0 && keys.every((key) => Object.hasOwn(after, key))) {
      return Object.entries(after).flatMap(([key, item]) => difference([...path, key], own(before, key), item));
    }
  }
  return sameJson(before, after) ? [] : [{ op: 'replace', path, value: after }];
}

/** `root` is not changed. */
export function applyEdits(root: Json, edits: readonly Edit[]): Json {
  // Each list or map is copied once, however many edits fall in it.
  const copies = new Set<Json | undefined>();
  const put = (container: Json | undefined, [step, ...rest]: Path, value: Json): Json => {
    if (step === undefined) return value;
    const copy = copies.has(container) ? (container as Json[] | JsonObject) : shallowCopy(container);
    copies.add(copy);
    return Object.assign(copy, { [step]: put(getAt(copy, [step]), rest, value) });
  };
  return edits.reduce((document, { path, value }) => put(document, path, value), root);
}

function shallowCopy(container: Json | undefined): Json[] | JsonObject {
  return Array.isArray(container) ? [...container] : { ...(container as JsonObject) };
}

/** RFC 6902. */
export function toJsonPatch(edits: readonly Edit[]): { op: string; path: string; value: Json }[] {
  return edits.map(({ op, path, value }) => ({ op, path: toPointer(path), value }));
}

function toPointer(path: Path): string {
  let pointer = '';
  for (const step of path) {
    // Few steps have anything to escape, and looking is much cheaper than replacing.
    const isPlain = typeof step === 'number' || !/[~/]/.test(step);
    pointer += `/${isPlain ? step : step.replaceAll('~', '~0').replaceAll('/', '~1')}`;
  }
  return pointer;
}
