// The part of an inspection that is about containerd, as text.
import { describeProfileRef } from '../../core/inspect/applied.ts';
import {
  valueIn,
  type ContainerdGroup,
  type ContainerdInspection,
  type SUMMARY,
} from '../../core/inspect/containerd.ts';
import { own } from '../../core/values/json.ts';
import { plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { shortKey, showValue, someNames } from './wording.ts';

const KEYS_SHOWN = 20;
const VALUES_SHOWN = 5;
const INDENT = '  ';
const LABELS: Record<keyof typeof SUMMARY, string> = {
  configPath: 'config_path',
  cgroupDriver: 'cgroup driver',
  snapshotter: 'snapshotter',
  sandboxImage: 'sandbox image',
  defaultRuntime: 'default runtime',
  runtimes: 'runtimes',
};

export function containerdBlock({ groups, differences }: ContainerdInspection): string {
  const read = groups.filter(({ summary }) => summary);
  const ours = new Set(
    read.flatMap(({ setByProfiles = [], profiles = {} }) => [...setByProfiles, ...Object.keys(profiles)]),
  );
  const keys = [...new Set([...ours, ...differences.filter((name) => name !== 'release' && !(name in LABELS))])];
  const rowsFor = (name: string, label: string): string[][] => rowsOf(label, read, (group) => cellOf(group, name));
  const rows = [
    ...rowsOf('release', groups, ({ release }) => release),
    ...Object.entries(LABELS).flatMap(([name, label]) => rowsFor(name, label)),
    ...keys.slice(0, KEYS_SHOWN).flatMap((name) => rowsFor(name, shortKey(name))),
  ];
  const unread = groups.filter(({ summary }) => !summary).flatMap(({ nodes }) => nodes);
  const notes: string[][] = [];
  if (keys.length > KEYS_SHOWN) notes.push([`${plural(keys.length - KEYS_SHOWN, 'more key')}; -o json lists them all`]);
  if (unread.length > 0) {
    notes.push([`Only the release was read on ${someNames(unread)}: the rest takes --probe or an agent.`]);
  }
  return `containerd, as it is running\n${formatTable(rows, INDENT)}${formatTable(notes, INDENT)}`;
}

function cellOf(group: ContainerdGroup, name: string): string {
  if (group.unknown?.includes(name)) return 'unknown';
  const value = valueIn(group, name);
  const text = name === 'runtimes' && Array.isArray(value) ? value.map(showValue).join(', ') : showValue(value);
  const profile = own(group.profiles ?? {}, name);
  if (profile) return `${text} (${describeProfileRef(profile)})`;
  return group.setByProfiles?.includes(name) ? `${text} (by a profile)` : text;
}

/** One row for each value. Nodes are named only where they differ. */
function rowsOf(
  label: string,
  groups: readonly ContainerdGroup[],
  textOf: (group: ContainerdGroup) => string,
): string[][] {
  const byText = new Map<string, string[]>();
  for (const group of groups) byText.set(textOf(group), [...(byText.get(textOf(group)) ?? []), ...group.nodes]);
  const rows = [...byText].map(([text, nodes], row) => [
    row === 0 ? label : '',
    text,
    byText.size > 1 ? someNames(nodes) : '',
  ]);
  if (rows.length <= VALUES_SHOWN) return rows;
  return [...rows.slice(0, VALUES_SHOWN), ['', `and ${plural(rows.length - VALUES_SHOWN, 'other value')}`]];
}
