// The whole rollout as one pure function: from the cluster's objects to what the controller does next.
import type { Action } from './actions.ts';
import { rolloutBudgetOf, type RolloutBudget } from './start/budget.ts';
import { cachingResolver } from './desired-state.ts';
import { drainPendingPatches } from './marks/drain-pending.ts';
import { giveRepairTurns } from './turn/drift-repair.ts';
import { offeredBy } from './marks/misspelt-taints.ts';
import { nodeStatusOf, type FleetContext, type NodeRolloutStatus } from './turn/node-status.ts';
import type { Fleet, NodeState, NodeView } from './objects.ts';
import { giveTurns } from './start/queue.ts';
import { controlPlaneOf } from './start/reboot-rules.ts';
import { rolloutOf, type Rollout } from './rollouts.ts';
import { hasRoomForController } from './turn/standby.ts';
import { upkeep } from './turn/upkeep.ts';
import { withoutBlindRetries } from './waits/zone-retries.ts';

export type { Action };

export interface Decision {
  nodeStatuses: NodeRolloutStatus[];
  budgets: RolloutBudget[];
  /** The most urgent first. */
  actions: Action[];
}

export function decide(fleet: Fleet, now: number): Decision {
  const rollouts = [...fleet.profiles.values()].map((profile) => rolloutOf(profile, fleet));
  const beforeQueue = managedNodes(fleet, {
    rollouts,
    now,
    resolve: cachingResolver(fleet),
    hasRoomForController: hasRoomForController(fleet),
    offered: offeredBy(fleet.nodes.values()),
  });
  const budgets = rollouts.map((rollout) => rolloutBudgetOf(rollout, membersOf(rollout, beforeQueue), fleet, now));
  const controlPlane = controlPlaneOf(fleet, now);
  const { turns, blockers } = giveTurns(beforeQueue, budgets, controlPlane, now);
  const nodeStatuses = beforeQueue.map((nodeStatus) => {
    const blocker = blockers.get(nodeStatus);
    return blocker ? { ...nodeStatus, blocker, message: blocker.message } : nodeStatus;
  });
  const starts = turns.length > 0 ? turns : giveRepairTurns(nodeStatuses, budgets, controlPlane, now);
  const steps = nodeStatuses.flatMap((nodeStatus) => upkeep(nodeStatus, budgets, controlPlane, now));
  const afterQueue = budgets.map((budget) => ({ ...budget, members: membersOf(budget.rollout, nodeStatuses) }));
  return {
    nodeStatuses,
    budgets: afterQueue,
    actions: [
      ...starts,
      ...withoutBlindRetries(steps, nodeStatuses, now),
      ...orphanDeletions(fleet),
      ...drainPendingPatches(fleet, nodeStatuses, afterQueue, now),
    ],
  };
}

/** The nodes that have something of ours, or should. */
function managedNodes(fleet: Fleet, context: FleetContext): NodeRolloutStatus[] {
  const nodeStatuses: NodeRolloutStatus[] = [];
  for (const [name, node] of fleet.nodes) {
    const state = fleet.states.get(name);
    if (state && !belongsTo(state, node)) continue;
    const nodeStatus = nodeStatusOf(node, state, context);
    if (state || !nodeStatus.isReleased || nodeStatus.patch) nodeStatuses.push(nodeStatus);
  }
  return nodeStatuses;
}

function membersOf(rollout: Rollout, nodeStatuses: readonly NodeRolloutStatus[]): NodeRolloutStatus[] {
  return nodeStatuses.filter(({ awaiting }) => awaiting.includes(rollout));
}

/** A NodeState whose Node is gone, or has been replaced by another of the same name. */
function orphanDeletions({ nodes, states }: Fleet): Action[] {
  const orphans = [...states].filter(([name, state]) => !belongsTo(state, nodes.get(name)));
  return orphans.map(([, state]) => ({ kind: 'delete-state', state }));
}

function belongsTo(state: NodeState, node: NodeView | undefined): boolean {
  return state.metadata.ownerReferences?.[0]?.uid === node?.metadata.uid;
}
