// Writes TOML keys and values.
import { isObject, type Json, type Path } from '../values/json.ts';
import { tomlString } from './toml.ts';

/** `1.0` is read as 1, and a reader may refuse an integer where it wants a float. These keys hold floats. */
export type FloatKeys = ReadonlySet<string>;

export function tomlKey(path: Path): string {
  return path.map((step) => (/^[\w-]+$/.test(String(step)) ? String(step) : tomlString(String(step)))).join('.');
}

/** On one line, as TOML 1.0 requires of an inline table. */
export function tomlValue(value: Json, key: string, floatKeys: FloatKeys): string {
  if (typeof value === 'string') return tomlString(value);
  if (Array.isArray(value)) return `[${value.map((item) => tomlValue(item, key, floatKeys)).join(', ')}]`;
  if (isObject(value)) {
    const pairs = Object.entries(value).map(([name, child]) => tomlPair([name], child, floatKeys));
    return pairs.length === 0 ? '{}' : `{ ${pairs.join(', ')} }`;
  }
  return typeof value === 'number' && Number.isInteger(value) && floatKeys.has(key) ? value.toFixed(1) : String(value);
}

export function tomlPair(path: Path, value: Json, floatKeys: FloatKeys): string {
  return `${tomlKey(path)} = ${tomlValue(value, String(path.at(-1)), floatKeys)}`;
}
