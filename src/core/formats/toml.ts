import { parse, TomlError } from 'smol-toml';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { formatPath, type JsonObject, type Path } from '../values/json.ts';
import type { Located } from './located.ts';
import { positionFinder, type Source } from './source.ts';
import { escapeCharacter } from './yaml-write.ts';

export function readToml(source: Source, diagnostics: Diagnostic[]): Located<JsonObject> | undefined {
  let value: JsonObject;
  try {
    value = parse(source.text, { maxDepth: 64 }) as JsonObject;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const at = { file: source.file, line: error.line, column: error.column, path: '' };
    const reason = error.message.split('\n')[0]!.replace('Invalid TOML document: ', '');
    const fix = 'Put text and URLs in double quotes, and give each key and table once.';
    diagnostics.push(diagnose('syntax', at, `Not valid TOML: ${reason}.`, fix));
    return undefined;
  }
  const find = positionFinder(source);
  const withoutComments = source.text.replace(/^[ \t]*#.*/gm, (comment) => ' '.repeat(comment.length));
  return { value, at: (path) => find(offsetOf(withoutComments, path), formatPath(path)), spelling: () => undefined };
}

/** The parser keeps no positions, so look for each key of the path in turn, where it stands as a key. */
function offsetOf(text: string, path: Path): number {
  let offset = 0;
  for (const step of path) {
    if (typeof step === 'number') break;
    const name = step.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
    const key = new RegExp(`(?<![\\w-])(["']?)${name}\\1[ \\t]*[=.\\]]`, 'g');
    key.lastIndex = offset;
    offset = key.exec(text)?.index ?? offset;
  }
  return offset;
}

export function tomlString(text: string): string {
  return JSON.stringify(text).replace(/[\p{Cc}]/gu, escapeCharacter);
}

export function tomlList(items: readonly string[]): string {
  return `[${items.map(tomlString).join(', ')}]`;
}
