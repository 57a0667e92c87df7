// Lays out rows as a table of aligned columns.
import { printable } from './terminal.ts';

const GAP = '  ';

/** Aligned columns, each row ending in a line break. */
export function formatTable(rows: readonly (readonly string[])[], indent = ''): string {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    row.slice(0, -1).forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(GAP));
  return lines.map((line) => `${indent}${line.trimEnd()}\n`).join('');
}
