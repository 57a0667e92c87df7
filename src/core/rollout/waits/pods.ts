// Keeps a node out of the queue while it runs pods that have to end first.
import { driftPlanOf } from '../status/agent-plan.ts';
import type { Blocker } from '../start/blocker.ts';
import type { Cost, Turn } from '../node-state.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import { costsMore, costUnder, isDrainingTurn } from '../settings.ts';
import { selectorsOf, type PodWait } from './awaited-pods.ts';

const NO_WAIT: PodWait = { selectors: [], drains: false };

export function podsAreAwaited({ nodeStatus }: { nodeStatus: NodeRolloutStatus }): Blocker | undefined {
  const message = nodeStatus.state?.spec.awaitedPods;
  if (message === undefined) return undefined;
  const { selectors, drains } = waitBefore(nodeStatus, nodeStatus.cost, needsDrain(nodeStatus));
  return selectors.length > 0 || drains ? { reason: 'AwaitingPods', message } : undefined;
}

/** Its pending change begins with a drain of ours. */
export function needsDrain({ cost, rebootTerms }: NodeRolloutStatus): boolean {
  return cost === 'drain' || (cost === 'reboot' && rebootTerms?.mode !== 'Signal');
}

/** Whether a turn of this cost must not be approved before the node's pods have been looked at. */
export function waitsForSelectedPods(nodeStatus: NodeRolloutStatus, cost: Cost): boolean {
  return waitBefore(nodeStatus, cost, false).selectors.length > 0;
}

export function waitInTurn(nodeStatus: NodeRolloutStatus, turn: Turn): PodWait {
  return waitBefore(nodeStatus, turn.cost, isDrainingTurn(turn));
}

/** What a node that has been found with such pods still waits for. The note goes once that is nothing. */
export function waitOutsideTurn(nodeStatus: NodeRolloutStatus): PodWait {
  const { blocker, cost, drift, state, awaiting } = nodeStatus;
  if (blocker?.reason === 'AwaitingPods') return waitBefore(nodeStatus, cost, needsDrain(nodeStatus));
  const repair = drift.length > 0 ? driftPlanOf(state) : undefined;
  if (!repair) return NO_WAIT;
  const settings = awaiting.map((rollout) => rollout.settings);
  const repairCost = costUnder(settings, repair.cost);
  return { ...waitBefore(nodeStatus, repairCost, repairCost === 'drain'), onlyFor: undefined };
}

function waitBefore(nodeStatus: NodeRolloutStatus, cost: Cost | undefined, drains: boolean): PodWait {
  const { node, isJoining, awaiting, drainsFor } = nodeStatus;
  // A node that is down cannot report that a pod has ended, and a restart may be what saves the pod.
  const isMending = !node.isReady && !costsMore(cost ?? 'none', 'restart');
  return isJoining || isMending ? NO_WAIT : { selectors: selectorsOf(awaiting), drains, onlyFor: drainsFor };
}
