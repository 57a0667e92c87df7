// Turns a platform's own fields into the kubelet's or a profile's, keeping their positions, and checks its limits.
import type { Argument } from '../formats/flag-file.ts';
import { redirect, within, withValue, type Located } from '../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { clone, formatPath, getAt, isObject, own, startsWithPath } from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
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
  /** Back to the platform's form, if that differs. `undefined` says that the platform cannot hold the value exactly. */
  write?(value: Json): Json | undefined;
  /** What `write` takes, for the fix, such as `a whole number of seconds`. */
  takes?: string;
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
    return [
      [stepsOf(rule.to), rule.read ? { ...withValue(field, rule.read(value)), spelling: () => undefined } : field],
    ];
  });
}

function stepsOf(to: string | Path): Path {
  return typeof to === 'string' ? to.split('.') : to;
}

export interface WrittenFields {
  /** The sound values under the platform's names, for `assemble`. */
  placed: Placed[];
  /** The parts that the table has no place for, each by its shortest path. */
  rest: Path[];
}

/** The inverse of `readFields`. A value that the platform cannot hold is reported, and is in neither list. */
export function writeFields(
  source: Located<unknown>,
  table: FieldTable,
  platform: string,
  diagnostics: Diagnostic[],
): WrittenFields {
  const places = placesOf(table, []);
  const placed = places.flatMap(({ name, to, rule }): Placed[] => {
    const field = within(source, to);
    const written = field.value === null ? undefined : writeValue(field, rule, platform, diagnostics);
    return written ? [[name, written]] : [];
  });
  const restOf = (value: Json, path: Path): Path[] => {
    const below = places.filter(({ to }) => startsWithPath(to, path));
    if (value !== null && below.some(({ to }) => to.length === path.length)) return [];
    if (Array.isArray(value) && below.length > 0) return value.flatMap((item, index) => restOf(item, [...path, index]));
    if (!isObject(value) || (below.length === 0 && path.length > 0)) return [path];
    return Object.entries(value).flatMap(([key, child]) => restOf(child, [...path, key]));
  };
  return { placed, rest: restOf((source.value as Json | undefined) ?? {}, []) };
}

function placesOf(table: FieldTable, prefix: Path): { name: Path; to: Path; rule: FieldRule }[] {
  return Object.entries(table).flatMap(([key, entry]) => {
    const rule: FieldRule = typeof entry === 'string' ? { to: entry } : entry;
    const name = [...prefix, key];
    if (rule.fields) return placesOf(rule.fields, name);
    return rule.to === undefined ? [] : [{ name, to: stepsOf(rule.to), rule }];
  });
}

function writeValue(field: Located, rule: FieldRule, platform: string, diagnostics: Diagnostic[]): Located | undefined {
  if (!rule.write) return checkValue(field, rule, platform, diagnostics) ? field : undefined;
  const value = rule.write(field.value);
  if (value === undefined) {
    const at = field.at([]);
    const message = `${at.path} is ${show(field.value)}, which ${platform} cannot hold exactly.`;
    diagnostics.push(diagnose('invalid-value', at, message, rule.takes ? `Write ${rule.takes}.` : 'Remove it.'));
    return undefined;
  }
  const written = { ...withValue(field, value), spelling: () => undefined };
  // The user wrote the value in the result's form, so the message gives the limits in that form too.
  const asWritten = (each: Json): Json => rule.read?.(each) ?? each;
  return checkValue(written, rule, platform, diagnostics, asWritten) ? written : undefined;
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
export function checkValue(
  field: Located,
  rule: FieldRule,
  platform: string,
  diagnostics: Diagnostic[],
  asWritten: (value: Json) => Json = (value) => value,
): boolean {
  const { value } = field;
  const spell = (each: Json): string => {
    const written = asWritten(each);
    return typeof written === 'object' ? show(written) : String(written);
  };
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
    const fix = chooseFrom(spell(value), oneOf.map(spell));
    return refuse('invalid-value', `is ${show(asWritten(value))}, which ${platform} does not allow`, fix);
  }
  if (typeof value !== 'number' || (value >= min && value <= max)) return true;
  const limit = value < min ? `at least ${spell(min)}` : `at most ${spell(max)}`;
  const range = Number.isFinite(max - min) ? `a value from ${spell(min)} to ${spell(max)}` : limit;
  return refuse('invalid-value', `is ${spell(value)}, but ${platform} needs ${limit}`, `Write ${range}.`);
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
