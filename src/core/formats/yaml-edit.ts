// Makes edits in the text of a YAML or JSON file, so that its comments, order and spelling stay.
import { isCollection, type CST, type ParsedNode, type YAMLMap, type YAMLSeq } from 'yaml';
import { sameJson, type Json } from '../values/json.ts';
import { applyEdits, type Edit } from './edit.ts';
import { positionFinder } from './source.ts';
import { withPlainSeparators, type Span } from './yaml-lexemes.ts';
import { parseYaml, type Layout } from './yaml-parse.ts';
import { readYaml } from './yaml-read.ts';
import { childOf, endOf, holderOf, spliced, type Entry, type Splice } from './yaml-tree.ts';
import { unsharingSplices } from './yaml-unshare.ts';
import { writeYaml } from './yaml-write.ts';

interface DocumentEdits {
  before: Json;
  edits: readonly Edit[];
}

interface EditedText {
  /** Of no use if a document failed. */
  text: string;
  /** The index of the first document that would not mean what its edits say. */
  failed?: number;
}

type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

/** `documents` has an entry for each document of `original`, which has to be readable. */
export function editYaml(original: string, documents: readonly DocumentEdits[]): EditedText {
  if (documents.every(({ edits }) => edits.length === 0)) return { text: original };
  let editor = new Editor(original);
  const unsharing = editor.splices(documents, unsharingSplices);
  if (unsharing.length > 0) editor = new Editor(spliced(original, unsharing));
  const splices = editor.splices(documents, (root, edits) =>
    edits.flatMap((edit) => editor.spliceFor(root, edit) ?? []),
  );
  const text = spliced(editor.original, splices);

  const results = readYaml({ file: '', text });
  const failed = documents.findIndex(
    ({ before, edits }, index) => !sameJson(results[index]?.content?.value, applyEdits(before, edits)),
  );
  return failed < 0 ? { text } : { text, failed };
}

class Editor {
  private readonly text: string;
  private readonly roots: (ParsedNode | null)[];
  private readonly comments = new Map<number, Span>();
  private readonly find: ReturnType<typeof positionFinder>;

  constructor(readonly original: string) {
    const layout: Layout = { comments: [], rowStarts: [] };
    this.text = withPlainSeparators(original);
    this.roots = [...parseYaml(original, layout)];
    this.find = positionFinder({ file: '', text: this.text });
    for (const comment of layout.comments) this.comments.set(this.lineOf(comment.start), comment);
  }

  splices(documents: readonly DocumentEdits[], make: (root: ParsedNode, edits: readonly Edit[]) => Splice[]): Splice[] {
    return documents.flatMap(({ edits }, index) => {
      const root = this.roots[index];
      return root && edits.length > 0 ? make(root, edits) : [];
    });
  }

  /** `undefined` if the text has no such place. */
  spliceFor(root: ParsedNode, { op, path, value }: Edit): Splice | undefined {
    const step = path.at(-1);
    const depth = path.length;
    if (step === undefined) return { ...this.replaceInFlow(root, JSON.stringify(value)), depth };
    const named = path.slice(0, -1).reduce<ParsedNode | null | undefined>(childOf, root);
    const holder = named ? holderOf(named, step) : undefined;
    const parent = holder?.map ?? named;
    if (!isCollection(parent)) return undefined;
    const old = childOf(parent, step);
    if (op === 'replace' && !old) return undefined;

    if (parent.flow) {
      const splice = this.inFlow(parent, step, old, value);
      return splice && { ...splice, depth };
    }
    const token = parent.srcToken as CST.BlockMap | CST.BlockSequence;
    const margin = ' '.repeat(token.indent);
    const lines = writeYaml(typeof step === 'number' ? [value] : { [step]: value })
      .trimEnd()
      .split('\n');
    if (!old) {
      const at = this.lineEnd(endOf(this.text, parent));
      return { start: at, end: at, text: `\n${margin}${indented(lines, margin)}`, depth };
    }
    const dash = token.items[Number(step)]?.start.find(({ type }) => type === 'seq-item-ind');
    const start = holder?.entry.key.range[0] ?? dash?.offset;
    if (start === undefined) return undefined;
    const end = this.lineEnd(endOf(this.text, old));
    return { start, end, text: indented(this.withComments(lines, start, end), margin), depth };
  }

  private inFlow(
    parent: Collection,
    step: string | number,
    old: ParsedNode | null | undefined,
    value: Json,
  ): Omit<Splice, 'depth'> | undefined {
    const last = parent.items.at(-1) as Entry | ParsedNode | undefined;
    if (!last) return undefined;
    const { line, column } = this.find(('key' in last ? last.key : last).range[0], '');
    const isOneLine = line === this.lineOf(parent.range[0]);
    const margin = isOneLine ? '' : ' '.repeat(column - 1);
    const json = isOneLine ? JSON.stringify(value) : indented(JSON.stringify(value, null, 2).split('\n'), margin);
    if (old) return this.replaceInFlow(old, json);
    const at = ('key' in last ? (last.value ?? last.key) : last).range[1];
    const label = typeof step === 'string' ? `${JSON.stringify(step)}: ` : '';
    return { start: at, end: at, text: `,${isOneLine ? ' ' : `\n${margin}`}${label}${json}` };
  }

  private replaceInFlow({ range: [start, end] }: ParsedNode, json: string): Omit<Splice, 'depth'> {
    const comments = this.commentsIn(start, end).map(
      (comment) => `${this.text.slice(comment.start, comment.end)}\n${' '.repeat(this.find(start, '').column - 1)}`,
    );
    const gap = this.text[start - 1] === ':' && (comments.length > 0 || start === end) ? ' ' : '';
    return { start, end, text: gap + comments.join('') + json };
  }

  /** The comments of what `lines` replace: that of the first line stays on it, and the others go above the value. */
  private withComments([first = '', ...rest]: readonly string[], start: number, end: number): string[] {
    const onFirstLine = this.comments.get(this.lineOf(start));
    const others = this.commentsIn(start, end)
      .filter((comment) => comment !== onFirstLine)
      .map((comment) => this.text.slice(comment.start, comment.end));
    const gap = onFirstLine ? gapBefore(this.text, onFirstLine.start) : '';
    const head = onFirstLine ? first + gap + this.text.slice(onFirstLine.start, onFirstLine.end) : first;
    return first.endsWith(':') ? [head, ...others, ...rest] : [...others, head, ...rest];
  }

  private commentsIn(start: number, end: number): Span[] {
    const found: Span[] = [];
    for (let line = this.lineOf(start), last = this.lineOf(end); line <= last; line++) {
      const comment = this.comments.get(line);
      if (comment && comment.start >= start && comment.start < end) found.push(comment);
    }
    return found;
  }

  private lineOf(offset: number): number {
    return this.find(offset, '').line;
  }

  private lineEnd(offset: number): number {
    const end = this.text.indexOf('\n', offset);
    return end < 0 ? this.text.length : end;
  }
}

/** All but the first line, which starts where the text is put. */
function indented(lines: readonly string[], margin: string): string {
  return lines.map((line, index) => (index === 0 || line === '' ? line : margin + line)).join('\n');
}

function gapBefore(text: string, offset: number): string {
  let start = offset;
  while (text[start - 1] === ' ') start--;
  return ' '.repeat(Math.max(offset - start, 1));
}
