// Reads the plain YAML that most files are, several times faster than the parser, and gives up on anything else.
// It finds no faults but the limit on values.
// A property test holds it to the parser's values and positions.
import { MOST_VALUES } from './source.ts';
import { listOf, mapOf, type Children, type Marked } from './yaml-marked.ts';
import { resolvePlainScalar } from './yaml-scalars.ts';

/** Tabs, control characters, and what some parser takes for a space or a line break. */
const UNUSUAL_CHARACTER = /[^\n -~\u00a1-\u167f\u2010-\u2027\u3001-\ud7ff]/;
const DEEPEST = 32;
/** YAML allows a key 1,024 characters. */
const LONGEST_KEY = 1000;

const BLANK_LINE = / *(?:#.*)?(?:\n|$)/y;
const LINE_END = /(?: +#.*| *)(?:\n|$)/y;
const SPACES = / */y;
const FLOW_BLANKS = /[ \n]*/y;
const SEPARATOR = /---\n/y;
const DASH = /- +/y;
const COLON = /:(?=[ \n])/y;
const LITERAL = /\|-?\n/y;
const QUOTED = /"(?:[^"\\\n]|\\["\\nrt]){0,10000}"|'[^'\n]*'/y;
/** No spaces, and a colon only between other characters. */
const WORD = /-{0,2}[\w/](?:[\w./+=@%-]|:(?=[\w/])){0,1000}/y;
/** To the end of the line or its comment, with no ": " inside. */
const TEXT = /(?:[\w/$(<^~+=]|[-.]{1,2}\w)(?:[^\n :]|:(?=[^\n ])| +(?=[^\n #:])){0,10000}/y;

const NOT_SIMPLE = new Error('This text needs the parser.');
const TOO_MANY = new Error('This text is past the limit.');

/** Each document's root, or `undefined` if the text has a fault, or any form that is not read here. */
export function readSimpleYaml(text: string): Marked[] | 'too-many-values' | undefined {
  if (UNUSUAL_CHARACTER.test(text)) return undefined;
  try {
    return new SimpleReader(text).documents();
  } catch (error) {
    if (error === TOO_MANY) return 'too-many-values';
    if (error !== NOT_SIMPLE) throw error;
    return undefined;
  }
}

class SimpleReader {
  private offset = 0;
  /** Of the line that `offset` has reached; -1 at the end of a document. */
  private indent = 0;
  private values = 0;

  constructor(private readonly text: string) {}

  documents(): Marked[] {
    const roots: Marked[] = [];
    for (this.nextLine(); this.offset < this.text.length;) {
      if (this.indent < 0 && this.take(SEPARATOR)) this.nextLine();
      if (this.indent !== 0) throw NOT_SIMPLE;
      this.count(0);
      roots.push(this.text[this.offset] === '{' ? this.lineValue(0) : this.block(0));
      if (this.indent >= 0) throw NOT_SIMPLE;
    }
    if (roots.length === 0) throw NOT_SIMPLE;
    return roots;
  }

  private block(depth: number): Marked {
    return this.sees(DASH) ? this.blockList(depth) : this.blockMap(depth);
  }

  private blockMap(depth: number): Marked {
    const { offset, indent } = this;
    const children: Children = new Map();
    while (this.indent === indent) {
      this.count(depth);
      const key = this.scalar(WORD);
      this.need(COLON);
      addEntry(children, key, this.entryValue(indent, depth + 1));
    }
    return mapOf(children, offset);
  }

  private entryValue(indent: number, depth: number): Marked {
    if (!this.take(LINE_END)) {
      this.take(SPACES);
      return this.lineValue(depth);
    }
    this.nextLine();
    if (this.indent > indent || (this.indent === indent && this.sees(DASH))) return this.block(depth);
    throw NOT_SIMPLE;
  }

  private blockList(depth: number): Marked {
    const { offset, indent } = this;
    const items: Marked[] = [];
    for (let dash = offset; this.indent === indent && this.take(DASH); dash = this.offset) {
      this.count(depth);
      const start = this.offset;
      const isMap = (this.take(WORD) || this.take(QUOTED)) && this.sees(COLON);
      this.offset = start;
      if (isMap) this.indent += start - dash;
      items.push(isMap ? this.blockMap(depth + 1) : this.lineValue(depth + 1));
    }
    return listOf(items, offset);
  }

  /** A value after a colon or a dash, up to the start of the next line that has content. */
  private lineValue(depth: number): Marked {
    const isLiteral = this.sees(LITERAL);
    const value = isLiteral ? this.literal() : this.flowValue(TEXT, depth);
    if (!isLiteral) this.need(LINE_END);
    this.nextLine();
    return value;
  }

  private literal(): Marked {
    const { offset, text } = this;
    this.need(LITERAL);
    const indent = this.indentAt(this.offset);
    if (indent <= this.indent) throw NOT_SIMPLE;
    const lines: string[] = [];
    while (text[this.offset] === '\n' || this.indentAt(this.offset) >= indent) {
      const end = text.indexOf('\n', this.offset);
      const line = text.slice(this.offset, end);
      if (end < 0 || (line !== '' && line.trim() === '')) throw NOT_SIMPLE;
      lines.push(line.slice(indent));
      this.offset = end + 1;
    }
    while (lines.at(-1) === '') lines.pop();
    return { value: lines.join('\n') + (text[offset + 1] === '-' ? '' : '\n'), offset, indent };
  }

  private flowValue(plain: RegExp, depth: number): Marked {
    const { offset } = this;
    if (this.text[offset] === '[') {
      const items: Marked[] = [];
      while (this.nextItem(']', items.length, depth)) items.push(this.flowValue(WORD, depth + 1));
      return listOf(items, offset);
    }
    if (this.text[offset] !== '{') return this.scalar(plain);
    const children: Children = new Map();
    while (this.nextItem('}', children.size, depth)) {
      const key = this.scalar(WORD);
      this.need(COLON);
      this.take(SPACES);
      addEntry(children, key, this.flowValue(WORD, depth + 1));
    }
    return mapOf(children, offset);
  }

  /** Steps over the opening bracket or a comma, or else over the closing bracket. */
  private nextItem(closer: string, itemsSoFar: number, depth: number): boolean {
    if (itemsSoFar === 0) this.offset++;
    this.take(FLOW_BLANKS);
    if (this.text[this.offset] === closer) {
      this.offset++;
      return false;
    }
    if (itemsSoFar > 0 && this.text[this.offset++] !== ',') throw NOT_SIMPLE;
    this.take(FLOW_BLANKS);
    this.count(depth);
    return true;
  }

  private scalar(plain: RegExp): Marked {
    const { offset } = this;
    const isPlain = this.take(plain);
    if (!isPlain) this.need(QUOTED);
    const spelling = this.text.slice(offset, this.offset);
    if (!isPlain) return { value: unquote(spelling), offset };
    const value = resolvePlainScalar(spelling);
    if (typeof value === 'number' && !Number.isFinite(value)) throw NOT_SIMPLE;
    return typeof value === 'number' || typeof value === 'boolean' ? { value, offset, spelling } : { value, offset };
  }

  private nextLine(): void {
    while (this.offset < this.text.length && this.take(BLANK_LINE));
    const isEnd = this.offset === this.text.length || this.sees(SEPARATOR);
    this.indent = isEnd ? -1 : this.indentAt(this.offset);
    if (!isEnd) this.offset += this.indent;
  }

  private indentAt(lineStart: number): number {
    let end = lineStart;
    while (this.text[end] === ' ') end++;
    return end - lineStart;
  }

  private count(depth: number): void {
    if (++this.values > MOST_VALUES) throw TOO_MANY;
    if (depth > DEEPEST) throw NOT_SIMPLE;
  }

  private sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.offset;
    return pattern.test(this.text);
  }

  private take(pattern: RegExp): boolean {
    if (!this.sees(pattern)) return false;
    this.offset = pattern.lastIndex;
    return true;
  }

  private need(pattern: RegExp): void {
    if (!this.take(pattern)) throw NOT_SIMPLE;
  }
}

function unquote(quoted: string): string {
  return quoted.startsWith('"') ? (JSON.parse(quoted) as string) : quoted.slice(1, -1);
}

function addEntry(children: Children, { value: key, offset }: Marked, child: Marked): void {
  const isUsual = typeof key === 'string' && key !== '__proto__' && child.offset - offset < LONGEST_KEY;
  if (!isUsual || children.has(key)) throw NOT_SIMPLE;
  child.keyOffset = offset;
  children.set(key, child);
}
