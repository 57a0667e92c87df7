// The state of a profile, its history or one node, as text.
import { findCondition, type NodeOverview, type ProfileOverview } from '../../core/rollout/status/overview.ts';
import { SETBACKS } from '../../core/rollout/status/profile-status.ts';
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import type { NodeRolloutStatus } from '../../core/rollout/turn/node-status.ts';
import { RESCUE_COMMAND } from '../../core/change/host-state.ts';
import { formatSpan, parseTime } from '../../core/values/time.ts';
import { NODE_HOLD_ANNOTATION } from '../../core/rollout/names.ts';
import { withReason } from '../../core/rollout/reason-text.ts';
import { plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';
import { countSettings, formatOverrides } from '../plan/print-overrides.ts';
import { adviceFor, pauseCommand } from './advice.ts';

const MOST_ROWS = 40;

function ago(moment: string | null, now: number): string {
  return moment === null ? 'never' : `${formatSpan(now - parseTime(moment))} ago`;
}

function oneLine(text: string): string {
  return printable(text.replaceAll('\n', ' '));
}

export function formatProfile(profile: ProfileOverview, budget: RolloutBudget, now: number): string {
  const { name, revision, updated, nodes } = profile;
  const [ready, progressing] = [findCondition(profile, 'Ready'), findCondition(profile, 'Progressing')];
  const state = ready.status === 'True' ? 'Ready' : ready.reason;
  const stage = profile.deleting ? 'being deleted' : `revision ${revision ?? 'none'}`;
  const tally = profile.deleting
    ? `${plural(nodes.length, 'node')} to restore`
    : `${updated} of ${plural(nodes.length, 'node')} updated`;
  const { overriddenBy } = budget.overrides;
  const losses = overriddenBy.length > 0 ? `   ${countSettings(overriddenBy)} overridden` : '';
  const parts = [`Profile ${name}   ${stage}   ${state}   ${tally}${losses}\n`];
  if (profile.window) parts.push(`Window: ${profile.window.message}.\n`);

  // In a large fleet, the nodes that need a look come first.
  const urgency = ({ phase, drift, ready: isReady }: NodeOverview): number => {
    if (SETBACKS.includes(phase) || drift.length > 0 || !isReady) return 0;
    if (phase === 'Draining' || phase === 'Changing') return 1;
    return phase === 'Updated' ? 3 : 2;
  };
  const shown =
    nodes.length > MOST_ROWS ? nodes.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, MOST_ROWS) : nodes;
  const rows = shown.map((node) => [
    node.name,
    node.ready ? node.phase : `${node.phase},NotReady`,
    String(node.revisions[name] ?? '-'),
    ago(node.reportedAt, now),
    SETBACKS.includes(node.phase) ? '' : oneLine(node.message),
  ]);
  if (rows.length > 0) parts.push(formatTable([['NODE', 'STATE', 'REVISION', 'REPORTED', 'DETAIL'], ...rows], '  '));
  if (shown.length < nodes.length) parts.push(`  and ${nodes.length - shown.length} more; -o json lists them all\n`);
  const overrides = formatOverrides(name, budget.overrides);
  if (overrides !== '') parts.push(`\n${overrides}`);

  const notes = [
    ...shown
      .filter(({ phase }) => SETBACKS.includes(phase))
      .map((node) => `${node.phase} ${node.name}: ${node.message}`),
    ...shown
      .filter(({ hold, message }) => hold !== null && !message.includes(NODE_HOLD_ANNOTATION))
      .map((node) => withReason(`${node.name} is held by ${NODE_HOLD_ANNOTATION}`, node.hold ?? '')),
    ...shown
      .filter(({ drift }) => drift.length > 0)
      .map((node) => `Drift on ${node.name}, to be repaired by: ${node.drift.join('; ')}`),
  ];
  // The conditions name a pause only while it is what holds the rollout up.
  if (profile.paused && progressing.reason !== 'Paused') {
    notes.push(withReason(`${name} is paused`, profile.pauseReason ?? ''), ...adviceFor('Paused', budget).slice(0, 1));
  }
  if (progressing.status === 'False' && ready.status === 'False') {
    const isSaid = shown.some(({ message }) => message !== '' && progressing.message.includes(message.slice(0, 200)));
    if (!isSaid) notes.push(...progressing.message.split('\n').map((line) => `${progressing.reason}: ${line}`));
    notes.push(...adviceFor(progressing.reason, budget));
  }
  if (notes.length > 0) parts.push(`\n${notes.map(oneLine).join('\n')}\n`);
  return parts.join('');
}

export function formatNode(node: NodeOverview, { awaiting, state }: NodeRolloutStatus, now: number): string {
  const labelled = (label: string, lines: readonly string[]): string[][] =>
    lines.map((line, index) => [index === 0 ? label : '', line]);
  const profiles = Object.entries(node.revisions).map(([name, revision]) => `${name}, revision ${revision}`);
  const warnings = (state?.status?.plan?.diagnostics ?? []).filter(({ severity }) => severity === 'warning');
  const table = formatTable([
    ['Node', `${node.name} (${node.ready ? 'Ready' : 'NotReady'})`],
    ['State', node.phase],
    ...labelled('Hold', node.hold === null ? [] : [node.hold || 'no reason given']),
    ...labelled(SETBACKS.includes(node.phase) ? 'Cause' : 'Detail', node.message.split('\n').filter(Boolean)),
    ...labelled('Has', profiles.length > 0 ? profiles : ['nothing from nodetailor']),
    ...labelled(node.drift.length > 0 ? 'Drift' : 'Pending', node.pending),
    ...labelled('Cost', node.cost ? [node.cost] : []),
    ...labelled(
      'Warnings',
      warnings.map(({ message }) => message),
    ),
    ['Reported', ago(node.reportedAt, now)],
  ]);
  const rescue = [
    'To put this node back as it was found, with no agent and no network, run on it as root:',
    `  ${RESCUE_COMMAND}`,
    ...(awaiting.length > 0 ? ['Pause first, or its agent will change it again:'] : []),
    ...awaiting.map(({ name }) => `  ${pauseCommand(name, true)}`),
  ];
  return `${table}\n${rescue.join('\n')}\n`;
}
