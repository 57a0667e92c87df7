// Sets and removes keys in a TOML text, and leaves its comments and layout as they are.
import { parseTOML, type AST } from 'toml-eslint-parser';
import type { Diagnostic } from '../values/diagnostic.ts';
import { clone, getAt, isObject, leaves, sameJson, setAt } from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { tomlKey, tomlPair, tomlValue, type FloatKeys } from './toml-write.ts';
import { readToml } from './toml.ts';

/** `undefined` removes the key, or the table with all that is in it. */
export interface TomlChange {
  path: Path;
  value: Json | undefined;
}

interface Splice {
  start: number;
  end: number;
  text: string;
}

/** A `[table]`, or the part of the file before the first one. */
interface Block {
  path: Path;
  header?: AST.TOMLTable;
  pairs: AST.TOMLKeyValue[];
}

/** `undefined` unless the text is TOML 1.0, and the result, read again, differs from it by exactly these changes. */
export function editToml(
  text: string,
  changes: readonly TomlChange[],
  floatKeys: FloatKeys = new Set(),
): string | undefined {
  const before = valueOfToml(text);
  if (!before) return undefined;
  const after = clone(before);
  const effective = changes.filter(({ path, value }) => !sameJson(getAt(before, path), value));
  for (const { path, value } of effective) setAt(after, path, value);
  if (effective.length === 0) return text;

  const mark = text.startsWith('\uFEFF') ? '\uFEFF' : '';
  const editor = new Editor(text.includes('\r\n') ? '\r\n' : '\n', after, floatKeys);
  const edited = mark + editor.edit(text.slice(mark.length), effective);
  const result = valueOfToml(edited);
  return result && sameJson(withoutEmptyTables(result), withoutEmptyTables(after)) ? edited : undefined;
}

export function valueOfToml(text: string): JsonObject | undefined {
  const faults: Diagnostic[] = [];
  const value = readToml({ file: '', text: text.replace(/^\uFEFF/, '') }, faults)?.value;
  return faults.length === 0 ? value : undefined;
}

/** A table that only its keys implied goes with the last of them. */
function withoutEmptyTables(root: JsonObject): JsonObject {
  const filled = leaves(clone(root)).filter(([, value]) => !isObject(value));
  return Object.fromEntries(filled.map(([path, value]) => [tomlKey(path), value]));
}

class Editor {
  constructor(
    private readonly lineEnd: string,
    private readonly after: JsonObject,
    private readonly floatKeys: FloatKeys,
  ) {}

  edit(text: string, changes: readonly TomlChange[]): string {
    const { edited, written } = this.changeExisting(text, changes);
    const isWritten = (path: Path): boolean => prefixesOf(path).some((prefix) => written.has(prefix));
    const additions = changes.filter(({ path, value }) => value !== undefined && !isWritten(path));
    return additions.length === 0 ? edited : this.add(edited, additions);
  }

  /** `written` names the pairs that now have their new value. An inline table is written again as a whole. */
  private changeExisting(text: string, changes: readonly TomlChange[]): { edited: string; written: Set<string> } {
    const changed = new Set(changes.map(({ path }) => tomlKey(path)));
    const touched = new Set(changes.flatMap(({ path }) => prefixesOf(path)));
    const isReplaced = (path: Path): boolean => prefixesOf(path).some((prefix) => changed.has(prefix));
    const splices: Splice[] = [];
    const written = new Set<string>();

    for (const block of blocksOf(text)) {
      if (block.header && isReplaced(block.path)) splices.push(removeHeader(text, block.header));
      for (const pair of block.pairs) {
        const path = [...block.path, ...keyOf(pair)];
        const value = getAt(this.after, path);
        if (isReplaced(path.slice(0, -1)) || (touched.has(tomlKey(path)) && value === undefined)) {
          splices.push({ start: lineStart(text, pair.range[0]), end: nextLine(text, pair.range[1]), text: '' });
        } else if (touched.has(tomlKey(path)) && value !== undefined) {
          const [start, end] = pair.value.range;
          splices.push({ start, end, text: tomlValue(value, String(path.at(-1)), this.floatKeys) });
          written.add(tomlKey(path));
        }
      }
    }
    return { edited: applySplices(text, splices), written };
  }

  private add(original: string, additions: readonly TomlChange[]): string {
    const text = original === '' || original.endsWith('\n') ? original : original + this.lineEnd;
    const homes = homesOfTables(blocksOf(text));
    const splices: Splice[] = [];
    const newTables = new Map<string, string[]>();

    for (const { path, value = '' } of additions) {
      const table = path.slice(0, -1);
      const home = homes.get(tomlKey(table));
      if (home) {
        splices.push(this.appendTo(text, home, tomlPair(path.slice(home.path.length), value, this.floatKeys)));
        continue;
      }
      const lines = newTables.get(tomlKey(table)) ?? ['', `[${tomlKey(table)}]`];
      lines.push(`  ${tomlPair(path.slice(-1), value, this.floatKeys)}`);
      newTables.set(tomlKey(table), lines);
    }
    const head = applySplices(text, splices);
    const tail = [...newTables.values()].flat().slice(head === '' ? 1 : 0);
    return head + tail.map((line) => line + this.lineEnd).join('');
  }

  private appendTo(text: string, { header, pairs }: Block, line: string): Splice {
    const last = pairs.at(-1) ?? header;
    if (!last) return { start: 0, end: 0, text: line + this.lineEnd };
    const indent = text.slice(lineStart(text, last.range[0]), last.range[0]) + (last === header ? '  ' : '');
    const start = nextLine(text, last.type === 'TOMLTable' ? last.key.range[1] : last.range[1]);
    return { start, end: start, text: indent + line + this.lineEnd };
  }
}

function blocksOf(text: string): Block[] {
  const top: Block = { path: [], pairs: [] };
  const blocks = [top];
  for (const node of parseTOML(text, { tomlVersion: '1.0' }).body[0].body) {
    if (node.type === 'TOMLTable') blocks.push({ path: node.resolvedKey, header: node, pairs: node.body });
    else top.pairs.push(node);
  }
  return blocks;
}

/** Where each table's keys must go. One that dotted keys have defined may not get a header as well. */
function homesOfTables(blocks: readonly Block[]): Map<string, Block> {
  const homes = new Map<string, Block>();
  for (const block of blocks) {
    homes.set(tomlKey(block.path), block);
    for (const pair of block.pairs) {
      const tables = prefixesOf([...block.path, ...keyOf(pair)]).slice(block.path.length, -1);
      for (const table of tables) homes.set(table, block);
    }
  }
  return homes;
}

function keyOf({ key }: AST.TOMLKeyValue): string[] {
  return key.keys.map((part) => (part.type === 'TOMLBare' ? part.name : part.value));
}

function prefixesOf(path: Path): string[] {
  return path.map((_step, index) => tomlKey(path.slice(0, index + 1)));
}

/** With the blank line that set it apart. */
function removeHeader(text: string, header: AST.TOMLTable): Splice {
  const start = lineStart(text, header.range[0]);
  const blank = /\n(\r?\n)$/.exec(text.slice(Math.max(0, start - 3), start))?.[1] ?? '';
  return { start: start - blank.length, end: nextLine(text, header.key.range[1]), text: '' };
}

function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length;
}

function applySplices(text: string, splices: readonly Splice[]): string {
  const parts: string[] = [];
  let done = 0;
  for (const { start, end, text: replacement } of splices.toSorted((a, b) => a.start - b.start)) {
    parts.push(text.slice(done, start), replacement);
    done = end;
  }
  return parts.join('') + text.slice(done);
}
