// A profile's overrides as text, for `plan`, `apply` and `status`.
import type { Override, Overrides } from '../../core/rollout/status/overrides.ts';
import { plural } from '../../core/values/wording.ts';
import { formatSection, type Section } from '../common/sections.ts';
import { showValue, someNames } from '../inspect/wording.ts';

/** Empty if it neither loses nor takes over anything. */
export function formatOverrides(name: string, overrides: Overrides): string {
  return overrideSections(name, overrides).map(formatSection).join('');
}

export function overrideSections(name: string, { overriddenBy, overrides }: Overrides): Section[] {
  return [
    section(`${name} is overridden in ${countSettings(overriddenBy)}:`, 'loses to', overriddenBy),
    section(`${name} overrides other profiles in ${countSettings(overrides)}:`, 'wins over', overrides),
  ];
}

export function countSettings(overrides: readonly Override[]): string {
  return plural(new Set(overrides.map(({ setting }) => setting)).size, 'setting');
}

function section(title: string, verb: string, overrides: readonly Override[]): Section {
  if (overrides.length === 0) return {};
  const rows = overrides.map(({ setting, value, profile, otherValue, nodes }) => [
    setting,
    `${showValue(value)} ${verb} ${showValue(otherValue)} from ${profile}`,
    `on ${plural(nodes.length, 'node')} (${someNames(nodes)})`,
  ]);
  return { title, table: { columns: ['SETTING', 'VALUE', 'NODES'], rows } };
}
