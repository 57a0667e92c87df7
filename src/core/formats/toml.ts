// Reads TOML with positions, and writes TOML strings.
import { parse, TomlError } from 'smol-toml';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { formatPath, type JsonObject } from '../values/json.ts';
import { locatedAt, type Located } from './located.ts';
import { positionFinder, type Source } from './source.ts';
import { findTomlOffsets } from './toml-offsets.ts';
import { escapeCharacter } from './yaml-write.ts';

/** The syntax tree that gives positions takes some hundred times the size of its text. */
const LARGEST_TOML = 256 * 1024;

/** A file that only TOML 1.1 allows is reported, and its value is still returned for the other checks. */
export function readToml(source: Source, diagnostics: Diagnostic[]): Located<JsonObject> | undefined {
  const value = readValue(source, diagnostics);
  if (!value) return undefined;
  const start = startOf(source.file);
  if (source.text.length > LARGEST_TOML) {
    const message = 'The file is larger than the limit of 256 KiB for TOML.';
    diagnostics.push(diagnose('input-limit', start, message, 'Check that this is the right file.'));
    return locatedAt(value, start);
  }

  const find = positionFinder(source);
  const found = findTomlOffsets(source.text);
  if ('reason' in found) {
    const fix = 'Write each {inline table} on one line with no comma at its end, and use only the escapes of TOML 1.0.';
    diagnostics.push(diagnose('syntax', find(found.offset, ''), `Not valid TOML 1.0: ${found.reason}.`, fix));
    return locatedAt(value, start);
  }
  return { value, at: (path) => find(found.offsetOf(path), formatPath(path)), spelling: () => undefined };
}

/** toml-eslint-parser can build the value too, but it lets a key named `__proto__` change every object. */
function readValue({ file, text }: Source, diagnostics: Diagnostic[]): JsonObject | undefined {
  try {
    return withoutBigIntegers(parse(text, { maxDepth: 64, integersAsBigInt: 'asNeeded' })) as JsonObject;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const at: Position = { file, line: error.line, column: error.column, path: '' };
    const pasted = pastingFault(text.split('\n')[error.line - 1] ?? '', at);
    const [firstLine = ''] = error.message.split('\n');
    const reason = firstLine.replace('Invalid TOML document: ', '');
    const fix = 'Put text and URLs in double quotes, and give each key and table once.';
    diagnostics.push(pasted ?? diagnose('syntax', at, `Not valid TOML: ${reason}.`, fix));
    return undefined;
  }
}

/** TOML's integers have 64 bits. No rule needs the last digits of one that a number cannot hold. */
function withoutBigIntegers(root: object): object {
  const open = [root];
  for (let table = open.pop(); table; table = open.pop()) {
    for (const [key, value] of Object.entries(table) as [string, unknown][]) {
      if (typeof value === 'bigint') Object.defineProperty(table, key, { value: Number(value) });
      else if (typeof value === 'object' && value !== null) open.push(value);
    }
  }
  return root;
}

/** For what pasting leaves behind, the parser's own message points away from the cause. */
function pastingFault(line: string, at: Position): Diagnostic | undefined {
  if (line.startsWith('```')) {
    return diagnose('syntax', at, 'The file still has a Markdown code fence.', 'Remove the lines that start with ```.');
  }
  if (line[at.column - 1] !== '\u00a0') return undefined;
  return diagnose('syntax', at, 'A no-break space stands where TOML needs a plain one.', 'Type the space again.');
}

export function tomlString(text: string): string {
  return JSON.stringify(text).replace(/[\p{Cc}]/gu, escapeCharacter);
}

export function tomlList(items: readonly string[]): string {
  return `[${items.map(tomlString).join(', ')}]`;
}
