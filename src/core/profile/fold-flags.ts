// Turns a profile's kubelet flags into configuration fields, where they have one.
import { locatedAt, overlay, redirect, within, withValue, type Located } from '../formats/located.ts';
import { parseFlag } from '../kubelet/command-line.ts';
import { isUnsetZero } from '../kubelet/decode.ts';
import { typeAt } from '../kubelet/field-type.ts';
import { fieldOfFlag, FILE_FLAGS, FLAGS_WITH_DEAD_FIELDS } from '../kubelet/flag-fields.ts';
import type { Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import {
  formatPath,
  getAt,
  leaves,
  setAt,
  startsWithPath,
  type Json,
  type JsonObject,
  type Path,
} from '../values/json.ts';
import type { ProfileSpec } from './schema.ts';

/**
 * Turns each of a profile's flags that has a configuration field into that field, so that
 * profiles merge and compare the same however a setting was spelt.
 */
export function foldFlags(
  spec: Located<ProfileSpec>,
  release: Release,
  diagnostics: Diagnostic[],
): Located<ProfileSpec> {
  const given = spec.value.kubelet?.flags;
  if (!given) return spec;

  let config = withValue(within(spec, ['kubelet', 'config']), spec.value.kubelet?.config ?? {});
  let flags = withValue<Record<string, string>>(within(spec, ['kubelet', 'flags']), {});
  const seen = new Set<string>();
  for (const [key, text] of Object.entries(given)) {
    const name = normaliseFlag(key);
    const at = spec.at(['kubelet', 'flags', key], 'key');
    if (seen.has(name)) {
      diagnostics.push(
        diagnose('duplicate-key', at, `--${name} is set twice, in two spellings.`, 'Keep one of the two.'),
      );
    }
    seen.add(name);
    if (FILE_FLAGS.includes(name)) {
      const fix = "Put that file's settings under kubelet.config.";
      diagnostics.push(diagnose('invalid-flag', at, `A profile cannot set --${name}.`, fix));
      continue;
    }
    // What is wrong with a flag that stays one is reported when the kubelet's command line is checked.
    const value = parseFlag({ name, text, at }, release, []);
    const field = value === undefined ? undefined : asField(name, value, release);
    if (field) {
      diagnostics.push(...contradictions(config, field, name, at, release));
      config = overlay(config, locatedAt(field, at));
    } else {
      flags = overlay(flags, locatedAt({ [name]: text }, at));
    }
  }
  return replaceKubelet(spec, config, flags);
}

/** A flag's name as the kubelet reads it, without its dashes. */
export function normaliseFlag(name: string): string {
  return name.replace(/^--/, '').replaceAll('_', '-');
}

/** The flag as a piece of configuration, if a file can say the same. */
export function asField(flag: string, value: Json, release: Release): JsonObject | undefined {
  const path = fieldOfFlag(flag);
  if (!path || FLAGS_WITH_DEAD_FIELDS.includes(flag) || release.behaviours.flagOnlyFields.includes(path[0]!)) {
    return undefined;
  }
  // As a flag zero is zero, but in a file it may mean the default.
  const turnsIntoDefault =
    isUnsetZero(value, typeAt(release.fields, path)) &&
    !sameSetting(path, value, getAt(release.defaults, path), release);
  if (turnsIntoDefault) return undefined;
  const field: JsonObject = {};
  setAt(field, path, value);
  return field;
}

function contradictions(
  config: Located<JsonObject>,
  field: JsonObject,
  flag: string,
  flagAt: Position,
  release: Release,
): Diagnostic[] {
  return leaves(field).flatMap(([path, value]) => {
    const other = getAt(config.value, path);
    if (other === undefined || sameSetting(path, other, value, release)) return [];
    const message = `${formatPath(path)} has no effect: the flag ${flag} on line ${flagAt.line} gives it another value.`;
    return [diagnose('hidden-by-flag', config.at(path), message, 'Set it in one place.')];
  });
}

function replaceKubelet(
  spec: Located<ProfileSpec>,
  config: Located<JsonObject>,
  flags: Located<Record<string, string>>,
): Located<ProfileSpec> {
  const ownerOf = (path: Path): [Located<unknown>, Path] => {
    if (startsWithPath(path, ['kubelet', 'config'])) return [config, path.slice(2)];
    return startsWithPath(path, ['kubelet', 'flags']) ? [flags, path.slice(2)] : [spec, path];
  };
  return redirect(
    { ...spec.value, kubelet: { ...spec.value.kubelet, config: config.value, flags: flags.value } },
    ownerOf,
  );
}
