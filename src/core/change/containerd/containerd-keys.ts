// Compares two of containerd's configurations key by key, and puts the difference in words that are safe to show.
import { formatKey, isSecretKey } from '../../containerd/names.ts';
import {
  compareText,
  getAt,
  isObject,
  leaves,
  sameJson,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import { withoutCredentials } from '../../values/redact.ts';

export interface KeyChange {
  /** As TOML spells it. */
  name: string;
  /** Its name in config version 3. */
  path: Path;
  /** `undefined` where no file sets it. Both are left out of a hidden change. */
  before: Json | undefined;
  after: Json | undefined;
  isHidden: boolean;
}

/** Tables count only by their keys, and the version only by what it does to them. */
export function differingKeys(a: JsonObject, b: JsonObject): Path[] {
  const keys = [...leaves(a), ...leaves(b)].filter(([path, value]) => !isObject(value) && path.join() !== 'version');
  const paths = new Map(keys.map(([path]) => [formatKey(path), path]));
  return [...paths]
    .filter(([, path]) => !sameJson(getAt(a, path), getAt(b, path)))
    .sort(([x], [y]) => compareText(x, y))
    .map(([, path]) => path);
}

export function keyName(path: Path): string {
  return withoutCredentials(formatKey(path));
}

export function keyChange(path: Path, before: Json | undefined, after: Json | undefined, isSecret = false): KeyChange {
  const text = JSON.stringify([before, after]);
  const isHidden = isSecret || isSecretKey(path) || withoutCredentials(text) !== text;
  const values = isHidden ? { before: undefined, after: undefined } : { before, after };
  return { name: keyName(path), path, ...values, isHidden };
}

export function describeKey({ name, before, after, isHidden }: KeyChange): string {
  const text = (value: Json | undefined): string => (value === undefined ? 'unset' : JSON.stringify(value));
  if (isHidden) return `${name}: changed (not shown)`;
  if (sameJson(before, after)) return `${name}: ${text(after)}, which the running daemon may not have read`;
  return `${name}: ${text(before)} -> ${text(after)}`;
}
