// A change as a list of typed items, and each item in words. Only the words are safe to show: they are redacted.
import { HOME } from '../ensure/host-layout.ts';
import type { Labels } from '../k8s/selector.ts';
import { formatTaint, type Taint } from '../k8s/taint.ts';
import { own } from '../values/json.ts';
import { formatMebibytes, type Nanos } from '../values/quantity.ts';
import { describeKey, type KeyChange } from './containerd/containerd-keys.ts';
import type { Edits, SysctlEdit, UnitEdit } from './edits.ts';
import type { Effect } from './effects.ts';
import type { FileEdit } from './files/file-edits.ts';
import type { PageTotal } from './kernel/huge-pages.ts';
import { describeSetting, type SettingChange } from './kubelet/kubelet-changes.ts';
import { describePool } from './kernel/page-pools.ts';
import { allocatable, type Restart } from './pods/pod-safety.ts';
import { withoutLogin } from './kubelet/secrets.ts';

/** `isGivenBack`: no profile names it any more, so it returns to how it was found. */
export type ChangeItem = { name: string } & (
  | ({ kind: 'setting' } & SettingChange)
  | ({ kind: 'containerd' } & KeyChange)
  | { kind: 'allocatable'; before: Nanos; after: Nanos }
  | { kind: 'file'; isGivenBack: boolean; keepsCopy: boolean }
  | { kind: 'keys'; isGivenBack: boolean }
  | ({ kind: 'sysctl' } & SysctlEdit)
  | ({ kind: 'unit'; isGivenBack: boolean } & UnitEdit)
  | { kind: 'mirrors'; isGivenBack: boolean; urls: string[] }
  | { kind: 'label'; before: string | undefined; after: string | undefined }
  | { kind: 'taint'; isAdded: boolean; taint: Taint }
  | { kind: 'static-pod'; action: 'start' | 'restart' | 'stop' }
  | { kind: 'kernel-arguments'; before: readonly string[]; after: readonly string[] }
  | ({ kind: 'pages' } & PageTotal)
  | { kind: 'left' | 'module' | 'runtime' }
);

/** Our own files are left out, since they only carry the settings, sysctls and modules that are listed anyway. */
export function describeChange(
  restart: Restart,
  edits: Edits,
  keys: readonly KeyChange[],
  effects: readonly Effect[],
): ChangeItem[] {
  const { files, sysctls, modules, units, left, state } = edits;
  const memory = allocatable('memory', restart);
  const isShown = ({ path, isShared, guard }: FileEdit): boolean =>
    !path.startsWith(`${HOME}/`) && (!isShared || guard?.copyAs !== undefined);

  const items = restart.changes.map((change): ChangeItem => ({ kind: 'setting', ...change }));
  if (memory.before !== memory.after) items.push({ kind: 'allocatable', name: 'memory', ...memory });
  items.push(...pageItems(restart));
  for (const key of keys) items.push({ kind: 'containerd', ...key });
  for (const edit of files.filter(isShown)) {
    const known = own(state.files, edit.path) ?? own(restart.host.state.files, edit.path);
    const isGivenBack = !Object.hasOwn(state.files, edit.path);
    items.push(
      known?.merged === undefined ? fileItem(edit, isGivenBack) : { kind: 'keys', name: edit.path, isGivenBack },
    );
  }
  for (const name of left) items.push({ kind: 'left', name });
  for (const edit of sysctls) items.push({ kind: 'sysctl', ...edit });
  for (const name of modules) items.push({ kind: 'module', name });
  for (const edit of units) items.push({ kind: 'unit', ...edit, isGivenBack: !Object.hasOwn(state.units, edit.name) });
  if (effects.includes('restart-runtime')) items.push({ kind: 'runtime', name: restart.host.machine.runtime });
  return items;
}

function pageItems({ pages = [] }: Restart): ChangeItem[] {
  return pages.map((total) => ({ kind: 'pages', name: describePool(total), ...total }));
}

export function fileItem({ path, guard }: FileEdit, isGivenBack: boolean): ChangeItem {
  return { kind: 'file', name: path, isGivenBack, keepsCopy: guard?.copyAs !== undefined };
}

interface LabelsAndTaints {
  labels: Labels;
  taints: readonly Taint[];
}

export function markItems(before: LabelsAndTaints, after: LabelsAndTaints): ChangeItem[] {
  const only = (these: LabelsAndTaints, those: LabelsAndTaints, isAdded: boolean): ChangeItem[] =>
    these.taints
      .filter((taint) => !those.taints.some((other) => formatTaint(other) === formatTaint(taint)))
      .map((taint) => ({ kind: 'taint', name: taint.key, isAdded, taint }));
  const labels = Object.keys({ ...after.labels, ...before.labels })
    .map((name) => ({ kind: 'label' as const, name, before: own(before.labels, name), after: own(after.labels, name) }))
    .filter((label) => label.before !== label.after);
  return [...only(after, before, true), ...only(before, after, false), ...labels];
}

export function inWords(item: ChangeItem): string {
  const { name } = item;
  switch (item.kind) {
    case 'setting':
      return describeSetting(item);
    case 'allocatable':
      return `allocatable ${name}: ${formatMebibytes(item.before)} -> ${formatMebibytes(item.after)}`;
    case 'file': {
      const action = item.isGivenBack ? `put ${name} back as found` : `write ${name}`;
      return item.keepsCopy ? `${action}, keeping a copy of what is there` : action;
    }
    case 'containerd':
      return `containerd ${describeKey(item)}`;
    case 'keys':
      return item.isGivenBack ? `put the keys in ${name} back as found` : `edit ${name}`;
    case 'left':
      return `leave ${name} as it is, since something else changed it`;
    case 'sysctl':
      return `sysctl ${name}: ${item.from ?? 'unset'} -> ${item.to}`;
    case 'kernel-arguments':
      return `kernel arguments: ${argumentsInWords(item.before)} -> ${argumentsInWords(item.after)}`;
    case 'pages':
      return `${name}: ${item.before} -> ${item.after}${item.before === item.after ? ', on other NUMA nodes' : ''}`;
    case 'module':
      return `load the module ${name}`;
    case 'unit':
      return item.isGivenBack ? `put the unit ${name} back as found` : unitInWords(item);
    case 'runtime':
      return `restart the container runtime (${name}), and then the kubelet`;
    case 'mirrors':
      if (item.isGivenBack) return `mirrors of ${name}: back as found`;
      return `mirrors of ${name}: ${item.urls.map(withoutLogin).join(', ') || 'none'}`;
    case 'static-pod':
      return `${item.action} the static pod ${name}`;
    case 'taint':
      return `${item.isAdded ? 'add' : 'remove'} the taint ${formatTaint(item.taint)}`;
    case 'label':
      if (item.after === undefined) return `remove the label ${name}=${item.before}`;
      if (item.before === undefined) return `add the label ${name}=${item.after}`;
      return `change the label ${name}=${item.before} to ${name}=${item.after}`;
  }
}

function unitInWords({ name, from, to }: UnitEdit): string {
  const unit = `the unit ${name}`;
  const isSwitched = from.enabled !== to.enabled && !from.isStatic;
  if (isSwitched && to.enabled) return `${to.active ? 'enable and start' : 'enable'} ${unit}`;
  if (isSwitched) return `${to.active ? 'disable' : 'disable and stop'} ${unit}`;
  if (from.active !== to.active) return `${to.active ? 'start' : 'stop'} ${unit}`;
  return to.active ? `restart ${unit}` : `restart ${unit} if it runs`;
}

function argumentsInWords(words: readonly string[]): string {
  return words.join(' ') || 'none';
}
