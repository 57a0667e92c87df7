// A plan's warnings about taints.
import type { TaintWarning } from '../../core/preview/taint-warnings.ts';
import { NOTE_COLUMNS, type Section } from '../common/sections.ts';
import { someNames } from '../inspect/wording.ts';

export function taintSection(warnings: readonly TaintWarning[] = []): Section {
  const rows = warnings.map(({ nodes, message }) => ['warning', someNames(nodes), message]);
  return rows.length > 0 ? { title: 'Taints:', table: { columns: NOTE_COLUMNS, rows } } : {};
}
