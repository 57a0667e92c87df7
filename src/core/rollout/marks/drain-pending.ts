// A soft taint on the nodes that are still to be drained, so that evicted pods prefer nodes that have changed.
import type { Taint } from '../../k8s/taint.ts';
import { parseTime } from '../../values/time.ts';
import type { Action } from '../actions.ts';
import { isStop, type Blocker } from '../start/blocker.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { DRAIN_PENDING_TAINT } from '../names.ts';
import { withoutDrainPending } from './node-patch.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet, NodeView } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import { isDrainingTurn } from '../settings.ts';
import { openTurn, verifiedAt } from '../turn/turn-state.ts';
import { needsDrain } from '../waits/pods.ts';

const TAINT: Taint = { key: DRAIN_PENDING_TAINT, effect: 'PreferNoSchedule' };
/** A shorter gap between two drains leaves the taints on. Each batch would otherwise cost two writes for every node. */
const LONGEST_GAP_MS = 10 * 60_000;
/** With one of these, the node's drain is not coming soon. */
const LONG_WAITS: readonly Blocker['reason'][] = [
  'Held',
  'AwaitingPods',
  'NodeNotReady',
  'NodesReplaced',
  'OutsideWindow',
  'NoWindow',
];

/** `draining` puts the taints on, `between` leaves them as they are, and `idle` takes them off. */
type Pace = 'draining' | 'between' | 'idle';

/** It looks at every node, so that one which has left its profiles loses the taint too. */
export function drainPendingPatches(
  { nodes }: Fleet,
  nodeStatuses: readonly NodeRolloutStatus[],
  budgets: readonly RolloutBudget[],
  now: number,
): Action[] {
  const paces = new Map(budgets.map((budget) => [budget.rollout, paceOf(budget, now)]));
  const wanted = new Set(nodeStatuses.filter((each) => wantsTaint(each, paces)).map(({ node }) => node));
  // A second patch to the same version of a Node would be a conflict.
  const busy = new Set(nodeStatuses.filter(({ patch, isDenied }) => patch && !isDenied).map(({ node }) => node));
  const actions: Action[] = [];
  for (const node of nodes.values()) {
    if (wanted.has(node) === hasTaint(node) || busy.has(node)) continue;
    const taints = wanted.has(node) ? [...node.taints, TAINT] : withoutDrainPending(node.taints);
    const patch = { metadata: { resourceVersion: node.metadata.resourceVersion }, spec: { taints } };
    actions.push({ kind: 'patch-node', node, patch, isOptional: true });
  }
  return actions;
}

function hasTaint({ taints }: NodeView): boolean {
  return taints.some(({ key }) => key === DRAIN_PENDING_TAINT);
}

function wantsTaint(nodeStatus: NodeRolloutStatus, paces: ReadonlyMap<Rollout, Pace>): boolean {
  const { node, phase, blocker, governing } = nodeStatus;
  if (node.isCordoned || !needsDrain(nodeStatus) || governing.length === 0) return false;
  // The cordon that is coming takes it off, in the same write.
  if (phase === 'Draining' || (phase === 'Waiting' && !blocker)) return hasTaint(node);
  if (phase !== 'Waiting' || !blocker || isStop(blocker) || LONG_WAITS.includes(blocker.reason)) return false;
  const allowed: Pace[] = hasTaint(node) ? ['draining', 'between'] : ['draining'];
  return governing.every((rollout) => allowed.includes(paces.get(rollout) ?? 'idle'));
}

function paceOf({ stop, limit, members }: RolloutBudget, now: number): Pace {
  if (stop) return 'idle';
  if (!members.some(isDraining)) return members.some((each) => wasJustDrained(each, now)) ? 'between' : 'idle';
  // Until the canaries have passed there is hardly a node to prefer, and a halt would have every taint come off again.
  return limit.reason === 'Budget' ? 'draining' : 'between';
}

function isDraining(nodeStatus: NodeRolloutStatus): boolean {
  const { phase, blocker, state, node, isJoining } = nodeStatus;
  if (isJoining) return false;
  if (phase === 'Waiting') return !blocker && node.isReady && needsDrain(nodeStatus);
  const turn = openTurn(state);
  return isDrainingTurn(turn) && !turn?.skips;
}

function wasJustDrained({ state }: NodeRolloutStatus, now: number): boolean {
  const turn = state?.spec.turn;
  if (!turn?.clearedAt || turn.skips) return false;
  return now < Math.max(verifiedAt(state), parseTime(turn.gaveUpAt)) + LONGEST_GAP_MS;
}
