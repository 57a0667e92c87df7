// Parses the kubelet's command line.
import type { Argument } from '../formats/flag-file.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { cut } from '../values/go-syntax.ts';
import { isObject, own, type Json } from '../values/json.ts';
import { isSecretKey } from '../values/redact.ts';
import { show } from '../values/wording.ts';
import { flagOfField } from './flag-fields.ts';
import { isSwitch, syntaxOf } from './flag-values.ts';
import type { FlagType, Release } from './release.ts';
import { laterRemoval, unknownName } from './unknown-names.ts';

/** One use of a flag, before its value is parsed. */
export interface FlagUse {
  /** Without dashes in front. Empty for a word that is not a flag. */
  name: string;
  /** Absent when the command line ends before the value. */
  text: string | undefined;
  at: Position;
}

export interface FlagValue {
  value: Json;
  /** The flag's last use. */
  at: Position;
  /** For a map, the last use that gave each key. */
  keysAt?: Map<string, Position>;
}

const SHORTHANDS: Readonly<Record<string, string>> = { v: 'v', h: 'help' };
/** Repeating one of these adds to the list. For a map it merges by key; for anything else the last one wins. */
const ACCUMULATING: readonly FlagType[] = ['list', 'modules', 'reserved-memory'];

/** Pairs flags with their values, in all the forms that the kubelet takes: `--a=b`, `--a b`, `--a_b`, `-v2`. */
export function splitFlags(args: readonly Argument[], release: Release): FlagUse[] {
  const uses: FlagUse[] = [];
  for (let index = 0; index < args.length; index++) {
    const { text: word, at } = args[index]!;
    const next = args[index + 1]?.text;
    if (word === '--' && next === undefined) break;

    const [name, attached] = splitWord(word);
    const type = own(release.flags, name);
    let text = attached;
    if (text === undefined && isSwitch(type)) {
      text = 'true';
    } else if (text === undefined && (type !== undefined || next?.startsWith('-') === false)) {
      text = next;
      index++;
    }
    uses.push({ name, text, at: { ...at, path: name === '' ? '' : `--${name}` } });
  }
  return uses;
}

function splitWord(word: string): [name: string, value: string | undefined] {
  if (/^--[^-=]/.test(word)) {
    const [name, value] = cut(word.slice(2), '=') ?? [word.slice(2), undefined];
    return [name.replaceAll('_', '-'), value];
  }
  const shorthand = word.startsWith('-') ? own(SHORTHANDS, word.charAt(1)) : undefined;
  if (shorthand === undefined) return ['', word];
  return [shorthand, word.length > 2 ? word.slice(2).replace(/^=/, '') : undefined];
}

/** The value of each flag that was given, with repeats combined as the kubelet combines them. */
export function parseFlags(
  uses: readonly FlagUse[],
  release: Release,
  diagnostics: Diagnostic[],
): Map<string, FlagValue> {
  const flags = new Map<string, FlagValue>();
  let lastFlag = '';
  uses.forEach((use, index) => {
    if (use.name === '') {
      diagnostics.push(isSecretKey(lastFlag) ? splitSecret(use, lastFlag) : strayWord(use, uses[index - 1], release));
      return;
    }
    lastFlag = use.name;
    const value = parseFlag(use, release, diagnostics);
    if (value === undefined) return;
    const combined = combine(release.flags[use.name]!, flags.get(use.name)?.value, value);
    const keysAt = flags.get(use.name)?.keysAt ?? new Map<string, Position>();
    for (const key of isObject(value) ? Object.keys(value) : []) keysAt.set(key, use.at);
    flags.set(use.name, { value: combined, at: use.at, ...(keysAt.size > 0 && { keysAt }) });
  });
  return flags;
}

export function parseFlag({ name, text, at }: FlagUse, release: Release, diagnostics: Diagnostic[]): Json | undefined {
  const type = own(release.flags, name);
  if (type === undefined) {
    diagnostics.push(unknownName({ table: 'flags', name, at, fallbackFix: fieldAdvice(name, release) }, release));
    return undefined;
  }
  const removal = laterRemoval(name, at);
  if (removal) diagnostics.push(removal);

  if (text === undefined) {
    diagnostics.push(diagnose('invalid-flag', at, `--${name} needs a value.`, `Write --${name}=VALUE.`));
    return undefined;
  }
  const syntax = syntaxOf(name, type, release);
  const value = syntax.parse(text);
  if (value === undefined) {
    diagnostics.push(
      diagnose(
        'invalid-flag',
        at,
        `${isSecretKey(name) ? 'This' : show(text)} is not a valid value for --${name}.`,
        syntax.fix,
      ),
    );
  }
  return value;
}

/** People often guess a flag from a field's name. */
function fieldAdvice(name: string, release: Release): string | undefined {
  const letters = name.replaceAll('-', '').toLowerCase();
  const field = Object.keys(release.fields).find((candidate) => candidate.toLowerCase() === letters);
  if (field === undefined) return undefined;
  const flag = flagOfField([field]);
  return flag ? `Did you mean --${flag}?` : `${field} has no flag. Set it in the configuration file.`;
}

function splitSecret({ at }: FlagUse, flag: string): Diagnostic {
  return diagnose('invalid-flag', at, `A space has split the value of --${flag}.`, 'Put the whole flag in quotes.');
}

function strayWord({ text = '', at }: FlagUse, previous: FlagUse | undefined, release: Release): Diagnostic {
  let fix = 'Remove it, or join it to the flag that it belongs to with "=" and quotes.';
  if (/^[-\u2010-\u2015]+\w/.test(text)) fix = `Start it with two plain dashes: ${text.replace(/^\W+/, '--')}.`;
  else if (text.startsWith('#')) fix = 'Put the comment on a line of its own: systemd passes this one to the kubelet.';
  else if (previous && isSwitch(own(release.flags, previous.name))) fix = `Write --${previous.name}=${text}.`;
  return diagnose('invalid-flag', at, `${show(text)} is not a flag, nor the value of one.`, fix);
}

/** In place, since a copy at each repeat would take quadratic time. Every value is freshly parsed. */
function combine(type: FlagType, earlier: Json | undefined, value: Json): Json {
  if (ACCUMULATING.includes(type) && Array.isArray(earlier) && Array.isArray(value)) {
    for (const item of value) earlier.push(item);
    return earlier;
  }
  if (!isObject(earlier) || !isObject(value)) return value;
  for (const [key, item] of Object.entries(value)) earlier[key] = combine('list', own(earlier, key), item);
  return earlier;
}
