// JSON values, and paths into them.

export type Scalar = string | number | boolean | null;
export type Json = Scalar | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

/** The way to a value inside a document: map keys and list indexes. */
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value if it is a map, or else an empty one. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** None, unless the value is a map. */
export function keysOf(value: unknown): string[] {
  return Object.keys(asObject(value));
}

/** Looks a key up without reaching the prototype, since users may name a key `constructor`. */
export function own<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

export function getAt(root: Json | undefined, path: Path): Json | undefined {
  let value = root;
  // Every rule reads through this, mostly before V8 has optimised it, and until then an iterator is slow.
  for (let depth = 0; depth < path.length; depth++) {
    const step = path[depth];
    if (isObject(value)) value = own(value, String(step));
    else if (Array.isArray(value) && typeof step === 'number') value = value[step];
    else return undefined;
  }
  return value;
}

/** The list at a path, or an empty one if there is none. */
export function listAt(root: Json | undefined, path: Path): Json[] {
  const list = getAt(root, path);
  return Array.isArray(list) ? list : [];
}

/** Sets a value in place, creating maps on the way. `undefined` removes the key. */
export function setAt(root: JsonObject, path: Path, value: Json | undefined): void {
  let parent = root;
  for (let depth = 0; depth < path.length - 1; depth++) {
    const key = String(path[depth]);
    const child = own(parent, key);
    parent = isObject(child) ? child : (parent[key] = {});
  }
  const key = String(path.at(-1));
  if (value === undefined) delete parent[key];
  else parent[key] = value;
}

export function clone<T extends Json>(value: T): T {
  return typeof value === 'object' && value !== null ? (JSON.parse(JSON.stringify(value)) as T) : value;
}

/** Every value that is not itself a map with keys, with its path. Lists count as single values. */
export function leaves(value: JsonObject, prefix: Path = []): [Path, Json][] {
  return collectLeaves(value, prefix, []);
}

function collectLeaves(value: JsonObject, prefix: Path, found: [Path, Json][]): [Path, Json][] {
  for (const [key, child] of Object.entries(value)) {
    const path = [...prefix, key];
    if (isObject(child) && Object.keys(child).length > 0) collectLeaves(child, path, found);
    else found.push([path, child]);
  }
  return found;
}

/** Maps merge by key; anything else in `over` replaces. Neither argument is changed. */
export function mergeByKey(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of Object.entries(over)) {
    const existing = own(merged, key);
    merged[key] = isObject(existing) && isObject(value) ? mergeByKey(existing, value) : value;
  }
  return merged;
}

/** `push(...items)` overflows the stack at about 120,000 items, and a file may have more. */
export function addAll<T>(list: T[], items: Iterable<T>): void {
  for (const item of items) list.push(item);
}

/** Byte order, which unlike `localeCompare` is the same on every machine. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

export function sortedEntries<T>(record: Readonly<Record<string, T>>): [string, T][] {
  return Object.entries(record).sort(([a], [b]) => compareText(a, b));
}

export function sortKeys<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(sortKeys) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(sortedEntries(value).map(([key, child]) => [key, sortKeys(child)])) as T;
}

export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === undefined || b === undefined) return a === b;
  return JSON.stringify(sortKeys(a)) === JSON.stringify(sortKeys(b));
}

export function startsWithPath(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => path[index] === step);
}

export function formatPath(path: Path): string {
  return path.reduce<string>((text, step) => {
    if (typeof step === 'number') return `${text}[${step}]`;
    return text === '' ? step : `${text}.${step}`;
  }, '');
}

/** `undefined` if it is not JSON. The parser's error is dropped, since it quotes the text, which may be secret. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

/** Empty if there is no text at the path. */
export function textIn(root: Json | undefined, path: Path): string {
  const value = getAt(root, path);
  return typeof value === 'string' ? value : '';
}
