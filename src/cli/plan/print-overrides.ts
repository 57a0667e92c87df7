// A profile's overrides as text, for `plan`, `apply` and `status`.
import type { Override, Overrides } from '../../core/rollout/overrides.ts';
import { plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';
import { showValue, someNames } from '../inspect/wording.ts';

/** Empty if it neither loses nor takes over anything. */
export function formatOverrides(name: string, { overriddenBy, overrides }: Overrides): string {
  return (
    block(`${name} is overridden in ${countSettings(overriddenBy)}:`, 'loses to', overriddenBy) +
    block(`${name} overrides other profiles in ${countSettings(overrides)}:`, 'wins over', overrides)
  );
}

export function countSettings(overrides: readonly Override[]): string {
  return plural(new Set(overrides.map(({ setting }) => setting)).size, 'setting');
}

function block(heading: string, verb: string, overrides: readonly Override[]): string {
  if (overrides.length === 0) return '';
  const rows = overrides.map(({ setting, value, profile, otherValue, nodes }) => [
    setting,
    `${showValue(value)} ${verb} ${showValue(otherValue)} from ${profile}`,
    `on ${plural(nodes.length, 'node')} (${someNames(nodes)})`,
  ]);
  return `${printable(heading)}\n${formatTable(rows, '  ')}`;
}
