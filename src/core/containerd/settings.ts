// Reads `containerd.config` as keys with neutral names, each with the place where the user wrote it.
import type { Located, TextPlace } from '../formats/located.ts';
import { readToml } from '../formats/toml.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { getAt, isObject, leaves, sameJson, type Json, type JsonObject, type Path } from '../values/json.ts';
import { formatKey, toNeutral, type Key } from './names.ts';
import { configVersionOf } from './versions.ts';

export interface Setting extends Key {
  origin: Position;
}

export const CONFIG_FIELD: Path = ['containerd', 'config'];

/** An empty table sets nothing, and `version` only says how to read the rest. */
export function settingsOf(toml: Located<JsonObject>): Setting[] {
  const version = configVersionOf(toml.value);
  return leaves(toml.value)
    .filter(([path, value]) => path[0] !== 'version' && (isDate(value) || !isObject(value)))
    .map(([path, value]) => ({ ...toNeutral({ path, value }, version), origin: toml.at(path) }));
}

/** The TOML in a text field, with positions in the document that holds it. */
export function readEmbeddedToml(
  spec: Located<unknown>,
  field: Path,
  diagnostics: Diagnostic[],
): Located<JsonObject> | undefined {
  const text = getAt(spec.value as Json, field);
  if (typeof text !== 'string') return undefined;
  const placed = ({ line, column }: TextPlace): Position => spec.at(field, { line, column });
  const faults: Diagnostic[] = [];
  const toml = readToml({ file: '', text: text.replace(/^\uFEFF/, '').replace(/\r\n/g, '\n') }, faults);
  diagnostics.push(...faults.map((fault) => ({ ...fault, ...placed(fault) })));
  return toml && faults.length === 0 ? { ...toml, at: (path) => placed(toml.at(path)) } : undefined;
}

/** A key that is reported is left out. */
export function readSettings(spec: Located<unknown>, field: Path, diagnostics: Diagnostic[]): Setting[] {
  const toml = readEmbeddedToml(spec, field, diagnostics);
  if (!toml) return [];
  const refuse = (at: Position, message: string, fix: string): void => {
    diagnostics.push(diagnose('containerd-config', at, message, fix));
  };
  if (configVersionOf(toml.value) === 1) {
    const fix = 'Start it with version = 2, 3 or 4: that of the manual or file that the keys come from.';
    refuse(toml.at(['version']), 'containerd.config needs a version, which says what its names mean.', fix);
    return [];
  }

  const settings = new Map<string, Setting>();
  for (const setting of settingsOf(toml)) {
    const { path, value, origin } = setting;
    const name = formatKey(path);
    const earlier = settings.get(name);
    if (path[0] === 'imports') {
      const fix = 'Remove it, and put the keys of those files here.';
      refuse(origin, "containerd.config cannot set imports, which would drop the node's own.", fix);
    } else if (!isExact(value)) {
      const fix = 'Write text, a boolean, or a finite number of at most 15 digits.';
      refuse(origin, `${name} has a date or a number that nodetailor cannot carry over exactly.`, fix);
    } else if (earlier && !sameJson(earlier.value, value)) {
      refuse(origin, `${name} is also set under its other name, to another value.`, 'Keep one of the two.');
    } else {
      settings.set(name, setting);
    }
  }
  return [...settings.values()];
}

function isExact(value: Json): boolean {
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return true;
  return !isDate(value) && Object.values(value).every(isExact);
}

function isDate(value: Json): boolean {
  return Object.prototype.toString.call(value) === '[object Date]';
}
