// A report before it has a format. Every string is plain text, which may be a user's: each format escapes all of it.
import { formatTable } from './table.ts';
import { printable } from './terminal.ts';

const INDENT = '  ';

/** For rows of a label, nodes and a text. */
export const NOTE_COLUMNS = ['KIND', 'NODES', 'DETAIL'];

export interface Table {
  columns: string[];
  rows: string[][];
  /** The text format leaves out the column names of a table whose rows explain themselves. */
  needsColumnNames?: boolean;
}

/** Its parts are shown in this order. */
export interface Section {
  title?: string;
  table?: Table | undefined;
  /** What belongs under the title, and has no place in the table. */
  notes?: string[];
  lines?: string[];
}

/** A section with nothing in it is left out. */
export function formatSections(sections: readonly Section[]): string {
  return sections
    .map(formatSection)
    .filter((text) => text !== '')
    .join('\n');
}

export function formatSection({ title, table, notes = [], lines = [] }: Section): string {
  const rows = table ? [...(table.needsColumnNames ? [table.columns] : []), ...table.rows] : [];
  return (
    formatLines(title === undefined ? [] : [title]) +
    formatTable(rows, INDENT) +
    formatLines([...notes.map((note) => INDENT + note), ...lines])
  );
}

function formatLines(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join('');
}
