// An inspection as text.
import type { GroupValue, NodeGroup } from '../../core/inspect/groups.ts';
import type { Inspection, Upgrade } from '../../core/inspect/inspection.ts';
import { describeSetBy } from '../../core/inspect/set-by.ts';
import { errorsIn } from '../../core/values/diagnostic.ts';
import { plural } from '../../core/values/wording.ts';
import { severityLabel } from '../common/print-diagnostics.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';
import { containerdBlock } from './print-containerd.ts';
import { nodeSettingsBlocks } from './print-node-settings.ts';
import { describeSources, noteRows, showValue, someNames } from './wording.ts';

const GROUPS_SHOWN = 20;
const MACHINES_SHOWN = 3;
const SETTERS_SHOWN = 3;
const INDENT = '  ';

export function formatInspection(inspection: Inspection): string {
  const { context, totalNodes, facts, groups, unread, warnings, upgrade } = inspection;
  const counts = `${plural(groups.length, 'configuration')}, ${unread.length} unread`;
  const grouped = new Set(groups.flatMap(({ nodes }) => nodes));
  const failedProbes = unread.filter(({ node }) => grouped.has(node)).length;
  const notes = [...noteRows('unread', unread), ...noteRows('warning', warnings)];
  const { differing, others } = nodeSettingsBlocks(inspection.nodeSettings);
  const blocks = [
    `Context ${printable(context)}   ${plural(totalNodes, 'node')}: ${counts}${describeSources(facts)}\n`,
    differencesBlock(inspection),
    groupsBlock(groups),
    differing,
    sharedBlock(inspection),
    others,
    inspection.containerd ? containerdBlock(inspection.containerd) : '',
    formatTable(notes),
    upgrade && groups.length > 0 ? upgradeBlock(upgrade, unread.length > 0) : '',
    facts.configz > failedProbes && !upgrade
      ? 'Flags that have no field were not compared: --probe reads them, and names the file behind each value.\n'
      : '',
  ];
  return blocks.filter((block) => block !== '').join('\n');
}

function letterOf(index: number): string {
  return String.fromCharCode('A'.charCodeAt(0) + index);
}

function differencesBlock({ groups, differences }: Inspection): string {
  if (groups.length < 2) return '';
  const rowsOf = (name: string, cells: readonly string[][]): string[][] => {
    const letters = new Map<string, string[]>();
    cells.slice(0, GROUPS_SHOWN).forEach((cell, index) => {
      const key = JSON.stringify(cell);
      letters.set(key, [...(letters.get(key) ?? []), letterOf(index)]);
    });
    return [...letters].map(([key, names], row) => [
      row === 0 ? name : '',
      names.join(','),
      ...(JSON.parse(key) as string[]),
    ]);
  };
  const knowsLayers = differences.some(({ values }) => values.some(({ setBy }) => setBy.layer !== 'unknown'));
  const versions = groups.map(({ kubeletVersion }) => kubeletVersion);
  const rows = [
    ['SETTING', 'GROUP', 'VALUE', knowsLayers ? 'SET BY' : ''],
    ...(new Set(versions).size > 1
      ? rowsOf(
          'kubelet version',
          versions.map((version) => [version]),
        )
      : []),
    ...differences.flatMap(({ name, values }) =>
      rowsOf(
        name,
        values.map((each) => [valueText(each), knowsLayers ? settersText(each) : '']),
      ),
    ),
  ];
  return `Differences\n${formatTable(rows, INDENT)}`;
}

function groupsBlock(groups: readonly NodeGroup[]): string {
  if (groups.length === 0) return '';
  const rows = groups
    .slice(0, GROUPS_SHOWN)
    .flatMap(({ nodes, machines, kubeletVersion }, index) => [
      [letterOf(index), `${plural(nodes.length, 'node')} with kubelet ${kubeletVersion}: ${someNames(nodes)}`],
      ...machines.slice(0, MACHINES_SHOWN).map((machine) => ['', describeHardware(machine, machines.length > 1)]),
      ...(machines.length > MACHINES_SHOWN
        ? [['', `and ${plural(machines.length - MACHINES_SHOWN, 'other size')}`]]
        : []),
    ]);
  if (groups.length > GROUPS_SHOWN) rows.push(['', `${groups.length - GROUPS_SHOWN} more; -o json lists them all`]);
  return `Groups\n${formatTable(rows, INDENT)}`;
}

function describeHardware(machine: NodeGroup['machines'][number], showsCount: boolean): string {
  const { count, cpus, memory, cores, numaNodes, cgroupVersion } = machine;
  const parts = [
    plural(cpus, 'CPU') + (cores ? ` on ${plural(cores, 'core')}` : ''),
    memory,
    ...(numaNodes ? [plural(numaNodes, 'NUMA node')] : []),
    ...(cgroupVersion ? [`cgroup v${cgroupVersion}`] : []),
  ];
  return (showsCount ? `${count} with ` : '') + parts.join(', ');
}

function sharedBlock({ groups, shared }: Inspection): string {
  if (groups.length === 0) return '';
  const rows = shared.map((setting) => {
    const isOurs = setting.setBy.layer === 'nodetailor' || setting.setters;
    return [setting.name, valueText(setting), isOurs ? settersText(setting) : ''];
  });
  return `The same on every node that was read (-o json has all settings)\n${formatTable(rows, INDENT)}`;
}

function valueText({ value, caveat }: GroupValue): string {
  return caveat === undefined ? showValue(value) : `${showValue(value)} (${caveat})`;
}

function settersText({ setBy, setters }: GroupValue): string {
  if (!setters) return describeSetBy(setBy);
  const shown = setters
    .slice(0, SETTERS_SHOWN)
    .map((each) => `${describeSetBy(each.setBy)} on ${someNames(each.nodes)}`);
  return [...shown, ...(setters.length > SETTERS_SHOWN ? ['...'] : [])].join('; ');
}

export function upgradeBlock(
  { kubeletVersion, checkedAs, faults, partlyChecked }: Upgrade,
  hasUnread: boolean,
): string {
  const errors = errorsIn(faults).length;
  const scope = partlyChecked.length > 0 || hasUnread ? ' in what could be seen' : '';
  const lines = [
    `Upgrade to ${kubeletVersion}: ${plural(errors, 'error')}, ${plural(faults.length - errors, 'warning')}${scope}`,
    ...faults.flatMap(({ severity, effect, message, code, file, nodes, fix }) => [
      `  ${severityLabel({ severity, effect })}: ${message} [${code}]`,
      `    ${file === undefined ? '' : `in ${file}, `}on ${plural(nodes.length, 'node')}: ${someNames(nodes)}`,
      `    fix: ${fix}`,
    ]),
  ];
  if (checkedAs !== kubeletVersion) {
    lines.push(`  ${kubeletVersion} is outside the known range, and was checked as ${checkedAs}.`);
  }
  if (partlyChecked.length > 0) {
    lines.push(
      `  Not checked on ${plural(partlyChecked.length, 'node')}: flags, files and the cgroup version, any of which can stop a new kubelet. Add --probe.`,
    );
  }
  return lines.map((line) => `${printable(line)}\n`).join('');
}
