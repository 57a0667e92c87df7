// The wording that `inspect` and `plan` share.
import type { FactSource } from '../../core/inspect/reading.ts';
import type { Json } from '../../core/values/json.ts';
import { listOf } from '../../core/values/wording.ts';

const NAMES_SHOWN = 3;
const NOTES_SHOWN = 10;
const LONGEST_VALUE = 60;
const SOURCE_NAMES: Record<FactSource, string> = { agent: 'agents', probe: 'probes', configz: '/configz' };

export function someNames(names: readonly string[]): string {
  const isLong = names.length > NAMES_SHOWN + 1;
  return isLong ? `${names.slice(0, NAMES_SHOWN).join(', ')} and ${names.length - NAMES_SHOWN} more` : names.join(', ');
}

export function showValue(value: Json | undefined): string {
  if (value === undefined) return 'unset';
  const text = typeof value === 'string' && value !== '' ? value : JSON.stringify(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE - 3)}...` : text;
}

/** One of containerd's keys without the name of the CRI plugin, which differs between config versions anyway. */
export function shortKey(name: string): string {
  return name.replace(/^plugins\."io\.containerd\.cri\.v1\.(images|runtime)"\.(containerd\.)?/, '');
}

/** Empty if no node was read. */
export function describeSources(counts: Record<FactSource, number>): string {
  const used = (Object.keys(SOURCE_NAMES) as FactSource[]).filter((source) => counts[source] > 0);
  const names = used.map((source) => SOURCE_NAMES[source] + (used.length > 1 ? ` for ${counts[source]}` : ''));
  return used.length > 0 ? `   (facts from ${listOf(names)})` : '';
}

/** Table rows of a label, nodes and a text. Nodes with the same text share a row. */
export function noteRows(label: string, notes: readonly { node: string; reason: string }[]): string[][] {
  const byText = new Map<string, string[]>();
  for (const { node, reason } of notes) {
    if (!byText.has(reason)) byText.set(reason, []);
    byText.get(reason)!.push(node);
  }
  const rows = [...byText].map(([text, nodes]) => [label, someNames(nodes), text]);
  if (rows.length <= NOTES_SHOWN) return rows;
  return [...rows.slice(0, NOTES_SHOWN), [label, '...', `${rows.length - NOTES_SHOWN} more; -o json lists them all`]];
}
