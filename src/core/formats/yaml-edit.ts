// Makes edits in the text of a YAML or JSON file, so that its comments, order and spelling stay.
import { isCollection, isMap, isScalar, parseAllDocuments, type Pair, type ParsedNode } from 'yaml';
import { sameJson, type Json } from '../values/json.ts';
import { applyEdits, type Edit } from './edit.ts';
import { readYaml } from './yaml-read.ts';
import { writeYaml } from './yaml-write.ts';

interface DocumentEdits {
  before: Json;
  edits: readonly Edit[];
}

interface EditedText {
  text: string;
  /** The indexes of documents that had to be written afresh, and so lost their comments. */
  rewritten: number[];
}

interface Splice {
  start: number;
  end: number;
  text: string;
  /** At one place, what belongs to an inner collection comes first. */
  depth: number;
}

/** `documents` has an entry for each document of `text`, which has to be readable. */
export function editYaml(text: string, documents: readonly DocumentEdits[]): EditedText {
  if (documents.every(({ edits }) => edits.length === 0)) return { text, rewritten: [] };
  const parsed = [...parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false })];
  const rewritten: number[] = [];
  let [result, position] = ['', 0];
  for (const [index, { before, edits }] of documents.entries()) {
    const root = parsed[index]?.contents;
    if (edits.length === 0 || !root) continue;
    const [start, end] = [root.range[0] - columnOf(text, root.range[0]), lineEnd(text, endOf(text, root))];
    const after = applyEdits(before, edits);
    const splices = edits.map((edit) => spliceFor(text, root, edit));
    const edited = splices.every((each) => each !== undefined) ? spliced(text, start, end, splices) : '';
    // An anchor that others share, say, makes an edit in one place mean more than it should.
    const isRight = sameJson(readYaml({ file: '', text: `${edited}\n` })[0]?.content?.value, after);
    if (!isRight) rewritten.push(index);
    const marker = text.startsWith('---', start) ? '---\n' : '';
    result += text.slice(position, start) + (isRight ? edited : marker + writeYaml(after).trimEnd());
    position = end;
  }
  return { text: result + text.slice(position), rewritten };
}

function spliced(text: string, start: number, end: number, splices: readonly Splice[]): string {
  let [result, position] = ['', start];
  for (const splice of splices.toSorted((a, b) => a.start - b.start || b.depth - a.depth)) {
    result += text.slice(position, splice.start) + splice.text;
    position = splice.end;
  }
  return result + text.slice(position, end);
}

type Entry = Pair<ParsedNode, ParsedNode | null>;

function entryOf(node: ParsedNode | null | undefined, key: string | number): Entry | undefined {
  if (!isMap(node)) return undefined;
  return (node.items as Entry[]).findLast((pair) => isScalar(pair.key) && pair.key.source === key);
}

function childOf(node: ParsedNode | null | undefined, step: string | number): ParsedNode | null | undefined {
  if (isMap(node)) return entryOf(node, step)?.value;
  return isCollection(node) && typeof step === 'number' ? (node.items[step] as ParsedNode | undefined) : undefined;
}

/** `undefined` where the place is behind an alias or a merge key. */
function spliceFor(text: string, root: ParsedNode, { op, path, value }: Edit): Splice | undefined {
  const parent = path.slice(0, -1).reduce<ParsedNode | null | undefined>(childOf, root);
  const step = path.at(-1);
  if (!isCollection(parent) || step === undefined) return undefined;
  const depth = path.length;
  const entry = entryOf(parent, step);
  const old = childOf(parent, step);
  if (op === 'replace' && !old) return undefined;

  if (parent.flow) {
    const last = parent.items.at(-1) as Entry | ParsedNode | undefined;
    if (!last) return undefined;
    const lastStart = ('key' in last ? last.key : last).range[0];
    const isOneLine = !text.slice(parent.range[0], lastStart).includes('\n');
    const margin = ' '.repeat(columnOf(text, lastStart));
    const json = isOneLine ? JSON.stringify(value) : JSON.stringify(value, null, 2).replaceAll('\n', `\n${margin}`);
    if (old) return { start: old.range[0], end: old.range[1], text: json, depth };
    const at = ('key' in last ? (last.value ?? last.key) : last).range[1];
    const label = typeof step === 'string' ? `${JSON.stringify(step)}: ` : '';
    return { start: at, end: at, text: `,${isOneLine ? ' ' : `\n${margin}`}${label}${json}`, depth };
  }

  const first = isMap(parent) ? (parent.items[0] as Entry).key : parent;
  const margin = ' '.repeat(columnOf(text, first.range[0]));
  const lines = writeYaml(typeof step === 'number' ? [value] : { [step]: value })
    .trimEnd()
    .split('\n');
  const block = lines.map((line) => (line === '' ? '' : margin + line)).join('\n');
  if (!old) {
    const at = lineEnd(text, endOf(text, parent));
    return { start: at, end: at, text: `\n${block}`, depth };
  }
  const start = entry ? entry.key.range[0] : text.lastIndexOf('-', old.range[0] - 1);
  return { start, end: endOf(text, old), text: block.trimStart(), depth };
}

/** Just after a node's last character, before any comment or blank line. */
function endOf(text: string, node: ParsedNode): number {
  if (isCollection(node) && !node.flow) {
    const last = node.items.at(-1) as Entry | ParsedNode;
    return endOf(text, 'key' in last ? (last.value ?? last.key) : last);
  }
  let end = node.range[1];
  while (/\s/.test(text.charAt(end - 1))) end--;
  return end;
}

function columnOf(text: string, offset: number): number {
  return offset === 0 ? 0 : offset - text.lastIndexOf('\n', offset - 1) - 1;
}

function lineEnd(text: string, offset: number): number {
  const end = text.indexOf('\n', offset);
  return end < 0 ? text.length : end;
}
