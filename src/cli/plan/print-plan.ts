// What a plan says, as the sections that its text and its Markdown share.
import { describeWaits } from '../../core/preview/planned-waits.ts';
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
import { formatSections, NOTE_COLUMNS, type Section } from '../common/sections.ts';
import { describeSources, noteRows, shortKey, showValue, someNames } from '../inspect/wording.ts';
import { estimateLines } from './print-estimate.ts';
import { overrideSections } from './print-overrides.ts';
import { taintSection } from './print-taints.ts';
import { windowLines } from './print-windows.ts';
import { zoneLines } from './print-zones.ts';

const GROUPS_SHOWN = 20;
const INDENT = '  ';

export function printPlan(plan: FleetPlan, stream: NodeJS.WriteStream): void {
  stream.write(formatPlan(plan));
}

export function formatPlan(plan: FleetPlan): string {
  return formatSections(planSections(plan));
}

export function planSections(plan: FleetPlan): Section[] {
  const changing = plan.nodes.filter(({ result }) => result === 'change');
  return [
    { lines: heading(plan) },
    ...changeSections(changing),
    ...plan.profiles.flatMap((profile) => overrideSections(profile.name, profile)),
    costSection(changing),
    taintSection(plan.taintWarnings),
    troubleSection(plan.nodes),
    { lines: plan.profiles.flatMap((profile) => orderLines(profile, plan.profiles.length > 1)) },
    { lines: windowLines(plan.profiles) },
    { lines: estimateLines(plan.estimate) },
    { lines: closingLines(plan, changing) },
  ];
}

function heading({ context, profiles, nodes, totalNodes }: FleetPlan): string[] {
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
  return [
    ...profiles.map((profile) => `Context ${context}   Profile ${profile.name}   ${describeAction(profile)}`),
    `${reach}: ${results.join(', ')}${sources}`,
  ];
}

function describeAction({ action, revision: { from, to }, keepsChanges }: PlannedProfile): string {
  if (action === 'delete') return keepsChanges ? 'to be deleted; its nodes keep their changes' : 'to be deleted';
  if (from === undefined) return `new, revision ${to}`;
  if (from !== to) return `revision ${from} -> ${to}`;
  return action === 'update' ? `revision ${to}, with new rollout settings` : `revision ${to}`;
}

/** Nodes that would read the same share a section. */
function changeSections(changing: readonly PlannedNode[]): Section[] {
  const groups = new Map<string, { machine: string; body: Section; names: string[] }>();
  for (const node of changing) {
    const [machine, body] = [describeMachine(node.machine!), changesOf(node)];
    const key = machine + JSON.stringify(body);
    const group = groups.get(key) ?? { machine, body, names: [] };
    group.names.push(node.name);
    groups.set(key, group);
  }
  const sorted = [...groups.values()].sort((a, b) => b.names.length - a.names.length);
  const sections = sorted.slice(0, GROUPS_SHOWN).map(({ machine, body, names }) => ({
    title: `${plural(names.length, 'node')}: ${machine}   (${someNames(names)})`,
    ...body,
  }));
  const rest = sorted.slice(GROUPS_SHOWN).flatMap(({ names }) => names);
  return rest.length > 0
    ? [...sections, { lines: [`${plural(rest.length, 'more node')} change in other ways; -o json lists them all.`] }]
    : sections;
}

function changesOf(node: PlannedNode): Section {
  const { settings, containerd, allocatable, otherChanges, profiles, leaves } = node;
  const knowsLayers = settings.some(({ setBy }) => setBy.layer !== 'unknown');
  const columns = ['SETTING', 'NOW', 'AFTER', knowsLayers ? 'NOW SET BY' : ''];
  const rows = [
    ...settings.map((setting) => settingRow(setting, knowsLayers)),
    ...allocatable.map(({ resource, before, after }) => [
      `allocatable ${resource}`,
      ...amounts(resource, before, after),
    ]),
    ...containerd.map(keyRow),
  ];
  const notes = [...argumentLines(node), ...otherChanges];
  if (rows.length === 0 && notes.length === 0) notes.push("no value changes; only nodetailor's own files do");
  if (profiles.length > 1) notes.push(`merged from ${listOf(profiles)}`);
  if (leaves.length > 0) notes.push(profiles.length > 0 ? `loses ${listOf(leaves)}` : 'restored to how it was found');
  return { table: rows.length > 0 ? { columns, rows, needsColumnNames: true } : undefined, notes };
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

function costSection(changing: readonly PlannedNode[]): Section {
  if (changing.length === 0) return {};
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
    ...rowsOf('waits', describeWaits),
    ...rowsOf('blocked', ({ blockedBy }) => blockedBy),
    ...rowsOf('lost', lossLines),
    ...rowsOf('warning', ({ warnings }) => warnings),
  ];
  return {
    title: `Cost: ${totals.join(', ')}`,
    table: { columns: NOTE_COLUMNS, rows },
    lines: [...rebootLines(changing), ...testPodLines(changing)],
  };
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

function troubleSection(nodes: readonly PlannedNode[]): Section {
  const rows = (['refused', 'unknown'] as const).flatMap((label) =>
    noteRows(
      label,
      nodes
        .filter(({ result }) => result === label)
        .map((node) => ({ node: node.name, reason: [...describeWaits(node), node.reason ?? ''].join('; ') })),
    ),
  );
  return rows.length > 0 ? { title: 'Not planned:', table: { columns: NOTE_COLUMNS, rows } } : {};
}

function orderLines({ name, order, mayDrain, undo }: PlannedProfile, namesIt: boolean): string[] {
  const { nodes, canary, soakSeconds, maxUnavailable } = order;
  if (nodes.length === 0) return [];
  const pace = `${maxUnavailable} at a time`;
  let steps = `${someNames(nodes.slice(0, canary))}, soak ${formatSpan(soakSeconds * 1000)}, then ${pace}`;
  if (canary === 0 || nodes.length <= canary) steps = nodes.length === 1 ? nodes[0]! : `${someNames(nodes)}, ${pace}`;
  return [
    `Order${namesIt ? ` for ${name}` : ''}: ${steps}.${undo ? `   Undo: ${undo}` : ''}`,
    ...zoneLines(order),
    ...(mayDrain ? [`${name} sets rollout.drain, so any node that turns out to need a drain gets one.`] : []),
  ];
}

function pauseLines({ name, paused, pauseReason, resumes }: PlannedProfile): string[] {
  if (resumes) return [`${name} is paused now, and this resumes it.`];
  const why = pauseReason ? ` (${pauseReason})` : '';
  return paused ? [`${name} is paused${why}: no node changes until you run nodetailor resume ${name}`] : [];
}

function closingLines({ nodes, profiles }: FleetPlan, changing: readonly PlannedNode[]): string[] {
  const idle = profiles.filter(({ action, selectedNodes }) => action !== 'delete' && selectedNodes === 0);
  const texts = idle.map(
    ({ name }) => `${name} selects no node. Control-plane nodes count only if its nodeSelector names that role.`,
  );
  texts.push(...profiles.flatMap(pauseLines));
  if (nodes.length > 0 && nodes.every(({ result }) => result === 'unchanged')) texts.push('No node changes.');
  if (changing.some(({ facts }) => facts === 'configz')) {
    texts.push('/configz shows no flags or files: plan --probe reads them, and names the layer that sets each value.');
  }
  return texts;
}
