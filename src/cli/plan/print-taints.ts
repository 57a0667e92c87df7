// A plan's warnings about taints, as text.
import type { TaintWarning } from '../../core/preview/taint-warnings.ts';
import { formatTable } from '../common/table.ts';
import { someNames } from '../inspect/wording.ts';

export function taintBlock(warnings: readonly TaintWarning[] = []): string {
  const rows = warnings.map(({ nodes, message }) => ['warning', someNames(nodes), message]);
  return rows.length > 0 ? `Taints:\n${formatTable(rows, '  ')}` : '';
}
