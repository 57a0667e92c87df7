// A report as GitHub's Markdown, for a comment on a pull request.
import type { Section, Table } from './sections.ts';
import { printable } from './terminal.ts';

/** A comment holds 65,536 characters. The rest is left for what a workflow adds. */
const MOST_BYTES = 60_000;
const LONGEST_TEXT = 1000;
const SHORTENED = '_This was shortened to fit a comment. `-o json` has all of it._\n';
const ROOM_FOR_COUNT = 40;

/**
 * Words and amounts, which mean nothing to Markdown or to GitHub. All else goes in a code span: a backslash would not
 * stop a mention, a link or a reference to an issue. A run of hex digits could name a commit.
 */
const PLAIN_WORD = /^(?!.*[\da-f]{7})([a-z]+(['-][a-z]+)*|\d+[a-z]*)$/i;

export function formatMarkdown(heading: string, sections: readonly Section[]): string {
  const blocks = [[`### ${prose(heading)}`], ...sections.map(linesOf)].filter((lines) => lines.length > 0);
  const whole = join(blocks);
  return Buffer.byteLength(whole) <= MOST_BYTES ? whole : `${join(shortened(blocks))}\n${SHORTENED}`;
}

function join(blocks: readonly string[][]): string {
  return blocks.map((lines) => `${lines.join('\n')}\n`).join('\n');
}

function linesOf({ title, table, notes = [], lines = [] }: Section): string[] {
  const parts = [
    title === undefined ? [] : [`#### ${prose(title.replace(/:$/, ''))}`],
    table && table.rows.length > 0 ? tableLines(table) : [],
    [...notes, ...lines].map((line) => `- ${prose(line)}`),
  ].filter((part) => part.length > 0);
  return parts.flatMap((part, index) => (index > 0 ? ['', ...part] : part));
}

function tableLines({ columns, rows, needsColumnNames }: Table): string[] {
  const names = columns.filter((name) => name !== '');
  // The table is split at its bars before anything else is read, even inside a code span.
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  const cellOf = needsColumnNames ? value : prose;
  return [
    line(names.map(prose)),
    line(names.map(() => '---')),
    ...rows.map((row) => line(names.map((_, column) => cellOf(row[column] ?? '')))),
  ];
}

/** A value keeps its spaces and its punctuation. */
function value(text: string): string {
  return text.split(' ').every((word) => PLAIN_WORD.test(word)) || text === '' ? cut(text) : code(cut(text));
}

function prose(text: string): string {
  const words = cut(text).trim().replace(/ {3,}/g, ' · ').split(/ +/);
  // `1.` would start a list.
  return words
    .map(wordOf)
    .join(' ')
    .replace(/^(\d+)([.)])/, '$1\\$2');
}

function wordOf(word: string): string {
  if (word === '·' || word === '->') return word.replace('>', '&gt;');
  const [, opening, core = '', closing] = /^(\(?)(.*?)([),.:;]{0,3})$/.exec(word)!;
  return core === '' || PLAIN_WORD.test(core) ? word : `${opening}${code(core)}${closing}`;
}

function code(text: string): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const fence = '`'.repeat(longestRun + 1);
  const padding = /^[` ]|[` ]$/.test(text) && text.trim() !== '' ? ' ' : '';
  return `${fence}${padding}${text}${padding}${fence}`;
}

function cut(text: string): string {
  return printable(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
}

/** Short blocks stay whole, and the long ones share the room that is left. So a long table never displaces a verdict. */
function shortened(blocks: readonly string[][]): string[][] {
  const bySize = blocks.map((lines) => ({ lines, size: sizeOf(lines) })).sort((a, b) => a.size - b.size);
  const kept = new Map<string[], string[]>();
  let room = MOST_BYTES - SHORTENED.length;
  for (const [index, { lines, size }] of bySize.entries()) {
    const share = room / (bySize.length - index);
    const fitting = size <= share ? lines : firstLines(lines, share);
    kept.set(lines, fitting);
    if (fitting.length > 0) room -= sizeOf(fitting);
  }
  return blocks.map((lines) => kept.get(lines)!).filter((lines) => lines.length > 0);
}

function firstLines(lines: readonly string[], bytes: number): string[] {
  let size = ROOM_FOR_COUNT;
  const count = lines.findIndex((line) => (size += Buffer.byteLength(line) + 1) > bytes);
  const left = lines.slice(count).filter((line) => line !== '').length;
  return count > 0 ? [...lines.slice(0, count), '', `_Lines left out: ${left}._`] : [];
}

function sizeOf(lines: readonly string[]): number {
  return lines.reduce((size, line) => size + Buffer.byteLength(line) + 1, 1);
}
