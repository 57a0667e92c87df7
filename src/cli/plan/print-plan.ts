// A plan as text.
import { COSTS } from '../../core/rollout/settings.ts';
import { describeMachine, roundedSize } from '../../core/inspect/node.ts';
import type {
  FleetPlan,
  PlannedKey,
  PlannedNode,
  PlannedProfile,
  PlannedSetting,
} from '../../core/preview/plan-types.ts';
import type { FactSource } from '../../core/inspect/reading.ts';
import { describeSetBy } from '../../core/inspect/set-by.ts';
import { parseQuantity } from '../../core/values/quantity.ts';
import { formatSpan } from '../../core/values/time.ts';
import { listOf, plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';
import { describeSources, noteRows, shortKey, showValue, someNames } from '../inspect/wording.ts';
import { formatOverrides } from './print-overrides.ts';
import { taintBlock } from './print-taints.ts';

const GROUPS_SHOWN = 20;
const INDENT = '  ';

export function printPlan(plan: FleetPlan, stream: NodeJS.WriteStream): void {
  stream.write(formatPlan(plan));
}

export function formatPlan(plan: FleetPlan): string {
  const changing = plan.nodes.filter(({ result }) => result === 'change');
  const blocks = [
    heading(plan),
    ...changeBlocks(changing),
    ...plan.profiles.map((profile) => formatOverrides(profile.name, profile)),
    costBlock(changing),
    taintBlock(plan.taintWarnings),
    troubleBlock(plan.nodes),
    lines(plan.profiles.flatMap((profile) => orderLines(profile, plan.profiles.length > 1))),
    lines(closingLines(plan, changing)),
  ];
  return blocks.filter((block) => block !== '').join('\n');
}

function lines(texts: readonly string[]): string {
  return texts.map((text) => `${printable(text)}\n`).join('');
}

function heading({ context, profiles, nodes, totalNodes }: FleetPlan): string {
  const count = (result: PlannedNode['result']): number => nodes.filter((node) => node.result === result).length;
  const from = (source: FactSource): number => nodes.filter(({ facts }) => facts === source).length;
  const sources = describeSources({ agent: from('agent'), probe: from('probe'), configz: from('configz') });
  const selected = nodes.filter((node) => profiles.some(({ name }) => node.profiles.includes(name))).length;
  const released = nodes.length - selected;

  let reach = `Selects ${selected} of ${plural(totalNodes, 'node')}${released > 0 ? `, and lets go of ${released}` : ''}`;
  if (profiles.every(({ action }) => action === 'delete')) {
    reach = `Lets go of ${nodes.length} of ${plural(totalNodes, 'node')}`;
  }
  const results = [
    `${count('change')} change`,
    ...(count('unchanged') > 0 ? [`${count('unchanged')} unchanged`] : []),
    `${count('refused')} refused`,
    `${count('unknown')} unknown`,
  ];
  return lines([
    ...profiles.map((profile) => `Context ${context}   Profile ${profile.name}   ${describeAction(profile)}`),
    `${reach}: ${results.join(', ')}${sources}`,
  ]);
}

function describeAction({ action, revision: { from, to }, keepsChanges }: PlannedProfile): string {
  if (action === 'delete') return keepsChanges ? 'to be deleted; its nodes keep their changes' : 'to be deleted';
  if (from === undefined) return `new, revision ${to}`;
  if (from !== to) return `revision ${from} -> ${to}`;
  return action === 'update' ? `revision ${to}, with new rollout settings` : `revision ${to}`;
}

/** Nodes that would read the same share a block. */
function changeBlocks(changing: readonly PlannedNode[]): string[] {
  const groups = new Map<string, { machine: string; body: string; names: string[] }>();
  for (const node of changing) {
    const [machine, body] = [describeMachine(node.machine!), changesOf(node)];
    const group = groups.get(machine + body) ?? { machine, body, names: [] };
    group.names.push(node.name);
    groups.set(machine + body, group);
  }
  const sorted = [...groups.values()].sort((a, b) => b.names.length - a.names.length);
  const blocks = sorted
    .slice(0, GROUPS_SHOWN)
    .map(
      ({ machine, body, names }) =>
        lines([`${plural(names.length, 'node')}: ${machine}   (${someNames(names)})`]) + body,
    );
  const rest = sorted.slice(GROUPS_SHOWN).flatMap(({ names }) => names);
  return rest.length > 0
    ? [...blocks, `${plural(rest.length, 'more node')} change in other ways; -o json lists them all.\n`]
    : blocks;
}

function changesOf(node: PlannedNode): string {
  const { settings, containerd, allocatable, otherChanges, profiles, leaves } = node;
  const knowsLayers = settings.some(({ setBy }) => setBy.layer !== 'unknown');
  const rows = [
    ['SETTING', 'NOW', 'AFTER', knowsLayers ? 'NOW SET BY' : ''],
    ...settings.map((setting) => settingRow(setting, knowsLayers)),
    ...allocatable.map(({ resource, before, after }) => [
      `allocatable ${resource}`,
      ...amounts(resource, before, after),
    ]),
    ...containerd.map(keyRow),
  ];
  const notes = [...argumentLines(node), ...otherChanges];
  if (rows.length === 1 && notes.length === 0) notes.push("no value changes; only nodetailor's own files do");
  if (profiles.length > 1) notes.push(`merged from ${listOf(profiles)}`);
  if (leaves.length > 0) notes.push(profiles.length > 0 ? `loses ${listOf(leaves)}` : 'restored to how it was found');
  return (rows.length > 1 ? formatTable(rows, INDENT) : '') + lines(notes.map((note) => INDENT + note));
}

function argumentLines({ kernelArguments }: PlannedNode): string[] {
  if (!kernelArguments) return [];
  const { before, after } = kernelArguments;
  return [
    "kernel arguments, beside the image's own:",
    `${INDENT}now:    ${before ? before.join(' ') || 'none' : '?'}`,
    `${INDENT}after:  ${after.join(' ') || 'none'}`,
  ];
}

function settingRow({ name, before, after, setBy }: PlannedSetting, knowsLayers: boolean): string[] {
  const isUnread = name.startsWith('--') && setBy.layer === 'unknown';
  return [name, isUnread ? '?' : showValue(before), showValue(after), knowsLayers ? describeSetBy(setBy) : ''];
}

function keyRow({ name, before, after, beforeUnknown, hidden }: PlannedKey): string[] {
  const values = hidden ? ['(hidden)', '(hidden)'] : [beforeUnknown ? '?' : showValue(before), showValue(after)];
  return [`containerd ${shortKey(name)}`, ...values];
}

/** Rounded, unless that would hide the difference. */
function amounts(resource: string, ...exact: string[]): string[] {
  const rounded = exact.map((text) => roundedSize(parseQuantity(text) ?? 0n));
  return resource === 'cpu' || rounded[0] === rounded[1] ? exact : rounded;
}

function costBlock(changing: readonly PlannedNode[]): string {
  if (changing.length === 0) return '';
  const totals = COSTS.map((cost) => ({ cost, count: changing.filter((node) => node.cost === cost).length }))
    .filter(({ count }) => count > 0)
    .map(({ cost, count }) => `${count} ${cost === 'none' ? 'with no restart' : cost}`);
  const rowsOf = (label: string, textsOf: (node: PlannedNode) => string[]): string[][] =>
    noteRows(
      label,
      changing.flatMap((node) => textsOf(node).map((reason) => ({ node: node.name, reason }))),
    );
  const rows = [
    ...rowsOf('reboot', ({ reboot }) => reboot?.reasons ?? []),
    ...rowsOf('drain', ({ drainReasons }) => drainReasons),
    ...rowsOf('blocked', ({ blockedBy }) => blockedBy),
    ...rowsOf('lost', lossLines),
    ...rowsOf('warning', ({ warnings }) => warnings),
  ];
  return `Cost: ${totals.join(', ')}\n${formatTable(rows, INDENT)}${lines([...rebootLines(changing), ...testPodLines(changing)])}`;
}

function rebootLines(changing: readonly PlannedNode[]): string[] {
  const texts = changing.flatMap(({ reboot }) => {
    if (!reboot) return [];
    const start =
      reboot.mode === 'Auto'
        ? 'A node is drained before its reboot.'
        : 'A node prepares its boot, and then waits for kured or you to drain and reboot it.';
    return [`${start} A boot that is not confirmed within ${formatSpan(reboot.timeoutSeconds * 1000)} falls back.`];
  });
  return [...new Set(texts)];
}

function testPodLines(changing: readonly PlannedNode[]): string[] {
  const count = (runs: boolean): number => changing.filter(({ testPod }) => testPod === runs).length;
  const texts: string[] = [];
  if (count(true) > 0) texts.push(`A test pod runs on ${plural(count(true), 'node')}, before and after the change.`);
  if (count(false) > 0) {
    texts.push(
      `rollout.testPod is Skip, so nothing verifies that pods still start on ${plural(count(false), 'node')}.`,
    );
  }
  return texts;
}

/** What the profiles allow the drain to destroy. The rest blocks it. */
function lossLines({ lostPods, lostData, needs }: PlannedNode): string[] {
  const texts: string[] = [];
  if (lostPods.length > 0 && !needs.includes('evictUnmanagedPods')) {
    texts.push(`the drain deletes ${lostPods.join(', ')} for good: no controller would start a replacement`);
  }
  if (lostData.length > 0 && !needs.includes('deleteEmptyDirData')) {
    texts.push(`the drain deletes the emptyDir or ephemeral data of ${lostData.join(', ')}`);
  }
  return texts;
}

function troubleBlock(nodes: readonly PlannedNode[]): string {
  const rows = (['refused', 'unknown'] as const).flatMap((label) =>
    noteRows(
      label,
      nodes.filter(({ result }) => result === label).map(({ name, reason = '' }) => ({ node: name, reason })),
    ),
  );
  return rows.length > 0 ? `Not planned:\n${formatTable(rows, INDENT)}` : '';
}

function orderLines({ name, order, paused, mayDrain, undo }: PlannedProfile, namesIt: boolean): string[] {
  const { nodes, canary, soakSeconds, maxUnavailable } = order;
  if (nodes.length === 0) return [];
  const pace = `${maxUnavailable} at a time`;
  let steps = `${someNames(nodes.slice(0, canary))}, soak ${formatSpan(soakSeconds * 1000)}, then ${pace}`;
  if (canary === 0 || nodes.length <= canary) steps = nodes.length === 1 ? nodes[0]! : `${someNames(nodes)}, ${pace}`;
  return [
    `Order${namesIt ? ` for ${name}` : ''}: ${steps}.${undo ? `   Undo: ${undo}` : ''}`,
    ...(mayDrain ? [`${name} sets rollout.drain, so any node that turns out to need a drain gets one.`] : []),
    ...(paused ? [`${name} is paused: no node changes until rollout.paused is false.`] : []),
  ];
}

function closingLines({ nodes, profiles }: FleetPlan, changing: readonly PlannedNode[]): string[] {
  const idle = profiles.filter(({ action, selectedNodes }) => action !== 'delete' && selectedNodes === 0);
  const texts = idle.map(
    ({ name }) => `${name} selects no node. Control-plane nodes count only if its nodeSelector names that role.`,
  );
  if (nodes.length > 0 && nodes.every(({ result }) => result === 'unchanged')) texts.push('No node changes.');
  if (changing.some(({ facts }) => facts === 'configz')) {
    texts.push('/configz shows no flags or files: plan --probe reads them, and names the layer that sets each value.');
  }
  return texts;
}
