// When a profile's gates have to be read, and what its status says of them.
import type { Blocker } from '../start/blocker.ts';
import type { RolloutBudget } from '../start/budget.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { ProfileStatus } from '../status/status-schema.ts';
import type { GateProgress } from './after-change.ts';
import { needsReading } from './reading.ts';
import { hasInvalidGates, isGating } from './verdict.ts';

const MOST_NODES = 50;
const WATCHED_STAGES: readonly (GateProgress['stage'] | undefined)[] = ['awaited', 'soaking', 'repaired'];
const GATE_REASONS: readonly (Blocker['reason'] | undefined)[] = ['GateFailing', 'ReadingGates'];

/** Only while a node has yet to change or to pass, so never at rest. */
export function wantsReading({ rollout, members }: RolloutBudget): boolean {
  if (!isGating(rollout) || hasInvalidGates(rollout) || !needsReading(rollout.settings.gates)) return false;
  // One early reading, so that a bad query does not come to light only when a window opens.
  const isUnproven = !rollout.gateReading || rollout.gateReading.fault?.kind === 'invalid';
  return members.some((member) => dependsOnGates(member) || (isUnproven && member.phase === 'Waiting'));
}

function dependsOnGates({ gates, blocker, drift }: NodeRolloutStatus): boolean {
  // A repair outside a rollout has no blocker of its own.
  return WATCHED_STAGES.includes(gates?.stage) || GATE_REASONS.includes(blocker?.reason) || drift.length > 0;
}

/** Nothing while the gates pass. */
export function gatesStatus(budget: RolloutBudget): Pick<ProfileStatus, 'gates'> {
  const { gateReading, profile } = budget.rollout;
  if (!gateReading || !wantsReading(budget)) return {};
  if (!gateReading.time) return { gates: profile.status?.gates };
  const { generation, fault } = gateReading;
  if (fault) return { gates: { generation, fault } };

  const concerned = budget.members.filter(dependsOnGates);
  const changedFirst = [...concerned.filter(({ gates }) => gates), ...concerned.filter(({ gates }) => !gates)];
  const nodes = changedFirst.flatMap(({ node: { metadata } }) => {
    const message = gateReading.nodes.get(metadata.name);
    return message === undefined ? [] : [{ name: metadata.name, message }];
  });
  if (nodes.length === 0) return {};
  const omitted = nodes.length - MOST_NODES;
  return { gates: { generation, nodes: nodes.slice(0, MOST_NODES), ...(omitted > 0 && { omitted }) } };
}

/** A fault in a gate that only reading it could show, such as a query that the server rejects. */
export function invalidGateOf(budget: RolloutBudget): Blocker | undefined {
  const fault = budget.rollout.gateReading?.fault;
  return fault?.kind === 'invalid' && wantsReading(budget) ? { reason: 'Invalid', message: fault.message } : undefined;
}
