// Turns a platform's own fields into the kubelet's or a profile's, keeping their positions, and checks its limits.
import type { Argument } from '../formats/flag-file.ts';
import { redirect, within, withValue, type Located } from '../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { clone, formatPath, getAt, isObject, own, type Json, type JsonObject, type Path } from '../values/json.ts';
import { chooseFrom, closest, listOf, show } from '../values/wording.ts';
import { placeholderIn, unfilled } from './pool-placeholders.ts';

/** A value, and its place in the result. A number in the path makes a list. */
export type Placed = readonly [to: Path, from: Located<unknown>];

interface Owner {
  /** The value that was placed here, or else the first that was placed below. */
  from: Located<unknown>;
  isExact: boolean;
  below: Map<string | number, Owner>;
}

/**
 * Builds one value from parts that were written elsewhere. A later part wins. Messages then use the names that the
 * parts have in the user's file.
 */
export function assemble(root: Located<unknown>, parts: Iterable<Placed>): Located<JsonObject> {
  const value: JsonObject = {};
  const top: Owner = { from: root, isExact: false, below: new Map() };
  for (const [to, from] of parts) {
    if (from.value === undefined || to.includes('__proto__')) continue;
    place(value, to, clone(from.value as Json));
    let owner = top;
    for (const step of to) {
      const next = owner.below.get(step) ?? { from, isExact: false, below: new Map() };
      owner.below.set(step, next);
      owner = next;
    }
    Object.assign(owner, { from, isExact: true, below: new Map() });
  }
  return redirect(value, (path) => ownerOf(top, path));
}

function place(root: JsonObject, path: Path, value: Json): void {
  let parent = root as Record<string | number, Json>;
  for (const [index, step] of path.entries()) {
    const next = path[index + 1];
    const present = Object.hasOwn(parent, step) ? parent[step] : undefined;
    if (next === undefined) parent[step] = value;
    else if (typeof present !== 'object' || present === null) parent[step] = typeof next === 'number' ? [] : {};
    parent = parent[step] as Record<string | number, Json>;
  }
}

function ownerOf(top: Owner, path: Path): [Located<unknown>, Path] {
  let exact: [Located<unknown>, Path] | undefined;
  let owner = top;
  for (const [index, step] of path.entries()) {
    const next = owner.below.get(step);
    if (!next) break;
    owner = next;
    if (owner.isExact) exact = [owner.from, path.slice(index + 1)];
  }
  return exact ?? [owner.from, []];
}

/** One field of a platform. */
export interface FieldRule {
  /** Its place in the result. Without one it is only checked. */
  to?: string | Path;
  type?: 'string' | 'integer' | 'number' | 'boolean' | 'list' | 'map';
  min?: number;
  max?: number;
  oneOf?: readonly Json[];
  /** To the result's form. `undefined` leaves it out. */
  read?(value: Json): Json | undefined;
  /** For a map whose keys are a list of their own. Their `to` is also counted from the top of the result. */
  fields?: FieldTable;
}

/** By the platform's name. Text alone is a rule's `to`, with dots between its steps. */
export type FieldTable = Readonly<Record<string, string | FieldRule>>;

/** The platform's name for each field of the result, for a pool's `names`. */
export function namesOf(table: FieldTable, prefix = ''): Record<string, string> {
  const names: Record<string, string> = {};
  for (const [name, entry] of Object.entries(table)) {
    const { to, fields }: FieldRule = typeof entry === 'string' ? { to: entry } : entry;
    if (fields) Object.assign(names, namesOf(fields, `${prefix}${name}.`));
    else if (to !== undefined) names[typeof to === 'string' ? to : formatPath(to)] = prefix + name;
  }
  return names;
}

export interface Vocabulary {
  platform: string;
  /**
   * What a name outside the table is. `refused` and `ignored` are errors, `growing` warns unless it is a near miss of a
   * known name, and `open` is not ours to judge.
   */
  unknown: 'refused' | 'ignored' | 'growing' | 'open';
}

/** Checks a map against a table, and gives the sound values their places, for `assemble`. */
export function readFields(map: Located, table: FieldTable, words: Vocabulary, diagnostics: Diagnostic[]): Placed[] {
  if (map.value === null || !checkValue(map, { type: 'map' }, words.platform, diagnostics)) return [];
  return Object.entries(map.value as JsonObject).flatMap(([name, value]): Placed[] => {
    const entry = own(table, name);
    if (entry === undefined) diagnostics.push(...unknownName(map, name, Object.keys(table), words));
    if (entry === undefined || value === null) return [];
    const rule = typeof entry === 'string' ? { to: entry } : entry;
    const field = within(map, [name]);
    if (rule.fields) return readFields(field, rule.fields, words, diagnostics);
    if (!checkValue(field, rule, words.platform, diagnostics) || rule.to === undefined) return [];
    const to = typeof rule.to === 'string' ? rule.to.split('.') : rule.to;
    return [[to, rule.read ? { ...withValue(field, rule.read(value)), spelling: () => undefined } : field]];
  });
}

export function unknownName(map: Located, name: string, known: readonly string[], words: Vocabulary): Diagnostic[] {
  const { platform, unknown } = words;
  if (unknown === 'open') return [];
  const at = map.at([name], 'key');
  const meant = closest(name, known);
  if (unknown === 'growing' && meant === undefined) {
    const message = `nodetailor knows no setting ${name} of ${platform}, and has not checked it.`;
    return [asWarning(diagnose('unknown-field', at, message, `Look it up in the manual of ${platform}.`))];
  }
  const others = known.length <= 12 ? `The settings here are ${listOf(known)}.` : 'Remove it.';
  const fix = meant === undefined ? others : `Did you mean ${meant}?`;
  const code = unknown === 'ignored' ? 'unknown-field' : 'platform-refuses';
  return [diagnose(code, at, `${platform} has no setting ${name} here.`, fix)];
}

const TYPES: Record<NonNullable<FieldRule['type']>, [holds: (value: Json) => boolean, wanted: string]> = {
  string: [(value) => typeof value === 'string', 'text in quotes'],
  integer: [Number.isInteger, 'a whole number without quotes'],
  number: [(value) => typeof value === 'number', 'a number without quotes'],
  boolean: [(value) => typeof value === 'boolean', 'true or false without quotes'],
  list: [Array.isArray, 'a list'],
  map: [isObject, 'a map of names and values'],
};

/** Whether the value keeps to the rule's type, range and choices. */
export function checkValue(field: Located, rule: FieldRule, platform: string, diagnostics: Diagnostic[]): boolean {
  const { value } = field;
  const { type, min = -Infinity, max = Infinity, oneOf } = rule;
  const refuse = (code: 'wrong-type' | 'invalid-value', problem: string, fix: string): false => {
    const at = field.at([]);
    const placeholder = typeof value === 'string' ? placeholderIn(value) : undefined;
    diagnostics.push(
      placeholder === undefined
        ? diagnose(code, at, `${at.path || 'The document'} ${problem}.`, fix)
        : unfilled(placeholder, at),
    );
    return false;
  };
  if (type && !TYPES[type][0](value)) {
    return refuse('wrong-type', `has the wrong type for ${platform}`, `Write ${TYPES[type][1]}.`);
  }
  if (oneOf && !oneOf.includes(value)) {
    const fix = chooseFrom(typeof value === 'string' ? value : show(value), oneOf.map(String));
    return refuse('invalid-value', `is ${show(value)}, which ${platform} does not allow`, fix);
  }
  if (typeof value !== 'number' || (value >= min && value <= max)) return true;
  const limit = value < min ? `at least ${min}` : `at most ${max}`;
  const range = Number.isFinite(max - min) ? `a value from ${min} to ${max}` : limit;
  return refuse('invalid-value', `is ${value}, but ${platform} needs ${limit}`, `Write ${range}.`);
}

/** Reports the fields that a platform keeps for itself, named with dots, and returns the rest. */
export function withoutForbidden(
  config: Located,
  forbidden: readonly string[],
  platform: string,
  diagnostics: Diagnostic[],
): Located {
  const rest = clone(config.value);
  for (const name of forbidden) {
    const path = name.split('.');
    const parent = getAt(rest, path.slice(0, -1));
    const key = path.at(-1) ?? name;
    if (!isObject(parent) || !Object.hasOwn(parent, key)) continue;
    delete parent[key];
    const message = `${platform} does not allow ${name} to be set here.`;
    diagnostics.push(diagnose('platform-refuses', config.at(path, 'key'), message, 'Remove it.'));
  }
  return withValue(config, rest);
}

/** Flags without their dashes: a map, a list of `{name, value}`, or a list of `name=value`, which may have them. */
export function flagsAt(flags: Located): Argument[] {
  const textOf = (path: Path): string | undefined => {
    const value = getAt(flags.value, path) ?? '';
    return typeof value === 'object' ? undefined : (flags.spelling(path) ?? String(value));
  };
  const pair = (name: Json | undefined, valuePath: Path, path: Path): Argument[] => {
    const value = textOf(valuePath);
    if (typeof name !== 'string' || value === undefined) return [];
    return [{ text: `--${name}=${value}`, at: flags.at(path, 'key') }];
  };
  if (isObject(flags.value)) return Object.keys(flags.value).flatMap((name) => pair(name, [name], [name]));
  return (Array.isArray(flags.value) ? flags.value : []).flatMap((item, index) =>
    typeof item === 'string'
      ? [{ text: `--${item.replace(/^-+/, '')}`, at: flags.at([index]) }]
      : pair(getAt(item, ['name']), [index, 'value'], [index]),
  );
}
