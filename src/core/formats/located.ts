// Values that remember where they were written, and ways to combine them.
import type { Position } from '../values/diagnostic.ts';
import { formatPath, getAt, listAt, mergeByKey, type Json, type JsonObject, type Path } from '../values/json.ts';

/** A place inside a text value, counted from 1. */
export interface TextPlace {
  line: number;
  column: number;
  /** Also look inside text that is quoted or folded. */
  inAnyStyle?: true;
}

export const TEXT_START: Readonly<TextPlace> = { line: 1, column: 1 };

/** A value that knows where each of its parts was written. */
export interface Located<T = Json> {
  value: T;
  /** The position of a part, or of its nearest parent if it is absent. Only a `|` block has positions inside it. */
  at(path: Path, part?: 'key' | TextPlace): Position;
  /** How an unquoted number or boolean was spelt: `1.30` is the number 1.3. */
  spelling(path: Path): string | undefined;
  /** Whether the kubelet would read this file with its JSON parser, which is stricter about numbers. */
  isJson?: boolean;
}

/** A value put together from others. `ownerOf` says in which of them, and where, a part was written. */
export function redirect<T>(value: T, ownerOf: (path: Path) => [Located<unknown>, Path]): Located<T> {
  return {
    value,
    at(path, part) {
      const [owner, ownPath] = ownerOf(path);
      return owner.at(ownPath, part);
    },
    spelling(path) {
      const [owner, ownPath] = ownerOf(path);
      return owner.spelling(ownPath);
    },
  };
}

/** A part of a located value. Its positions keep their whole path. */
export function within(parent: Located<unknown>, prefix: Path): Located {
  return redirect(getAt(parent.value as Json, prefix) ?? null, (path) => [parent, [...prefix, ...path]]);
}

/** The items of the list at a path, or none if there is no list. */
export function itemsAt(parent: Located<unknown>, path: Path = []): Located[] {
  return listAt(parent.value as Json, path).map((_, index) => within(parent, [...path, index]));
}

/** A value that was not read from a document, and so has one position for all its parts. */
export function locatedAt<T>(value: T, position: Position): Located<T> {
  return { value, at: () => position, spelling: () => undefined };
}

/** An object in the cluster has no lines, so its positions name only the profile and the field. */
export function locateInCluster<T>(name: string, value: T, prefix: readonly string[] = []): Located<T> {
  return {
    value,
    at: (path) => ({ file: name, line: 0, column: 0, path: formatPath([...prefix, ...path]) }),
    spelling: () => undefined,
  };
}

/** Merges maps by key, `over` winning. Each part keeps the position that it had. */
export function overlay<T extends JsonObject>(base: Located<T>, over: Located<T>): Located<T> {
  const merged = mergeByKey(base.value, over.value) as T;
  return redirect(merged, (path) => [reach(base.value, path) > reach(over.value, path) ? base : over, path]);
}

/** How many steps of a path exist. A list or a scalar on the way counts as the whole path, since it replaces whole. */
function reach(root: Json, path: Path): number {
  for (let length = 1; length <= path.length; length++) {
    const value = getAt(root, path.slice(0, length));
    if (value === undefined) return length - 1;
    if (typeof value !== 'object' || Array.isArray(value)) break;
  }
  return path.length;
}

/** The same positions, for a value that has been cleaned or narrowed. */
export function withValue<T>(located: Located<unknown>, value: T): Located<T> {
  return { ...located, value };
}
