// Goes through the waiting nodes in order, and gives a turn to each that passes the start rules.
import type { Action } from '../actions.ts';
import type { Blocker } from './blocker.ts';
import { budgetsGoverning, type RolloutBudget } from './budget.ts';
import { dependsOnPods, withoutTurn } from '../turn/drain-step.ts';
import { newTurn } from './new-turn.ts';
import type { StateSpec, Turn } from '../node-state.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { NodeState } from '../objects.ts';
import type { ControlPlaneNode } from './reboot-rules.ts';
import { compareInQueue, type Queued } from '../settings.ts';
import { startBlocker } from './start-rules.ts';
import { awaitsFirstTest } from '../turn/test-pod-outcome.ts';
import { withTestPod } from './test-pod-rules.ts';
import { isFailure, resultOf } from '../turn/turn-state.ts';
import { openZones, type ZoneState } from '../waits/zones.ts';

interface QueueOutcome {
  turns: Action[];
  /** Why each of the others goes on waiting. */
  blockers: Map<NodeRolloutStatus, Blocker>;
}

type Entry = Queued & { nodeStatus: NodeRolloutStatus; state: NodeState };

export function giveTurns(
  nodeStatuses: readonly NodeRolloutStatus[],
  allBudgets: readonly RolloutBudget[],
  controlPlaneBefore: readonly ControlPlaneNode[],
  now: number,
): QueueOutcome {
  const turns: Action[] = [];
  const blockers = new Map<NodeRolloutStatus, Blocker>();
  const taken = new Map<RolloutBudget, number>();
  const controlPlane = controlPlaneBefore.map((each) => ({ ...each }));
  const blockerOf = (nodeStatus: NodeRolloutStatus, zones: readonly ZoneState[]): Blocker | undefined =>
    startBlocker({ nodeStatus, budgets: budgetsGoverning(nodeStatus, allBudgets), taken, controlPlane, zones, now });
  const queue = inOrder(nodeStatuses.flatMap(entryOf));
  const waiting = queue.map(({ nodeStatus }) => nodeStatus);
  const zones = openZones(allBudgets, waiting, blockerOf, now);
  for (const { nodeStatus, state, cost, name } of queue) {
    const blocker = blockerOf(nodeStatus, zones);
    if (blocker) {
      blockers.set(nodeStatus, blocker);
      continue;
    }
    const budgets = budgetsGoverning(nodeStatus, allBudgets);
    const turn = withTestPod(newTurn(nodeStatus, cost, now), { nodeStatus, budgets });
    turns.push({ kind: 'write-spec', state, spec: withTurn(state.spec, turn) });
    const member = controlPlane.find((each) => each.name === name);
    if (member) member.turn = cost === 'reboot' ? 'reboot' : 'other';
    if (turn.skips) continue;
    for (const budget of budgets) taken.set(budget, (taken.get(budget) ?? 0) + 1);
  }
  return { turns, blockers };
}

/** A node that an autoscaler is already removing would be lost as a canary. */
function inOrder(entries: Entry[]): Entry[] {
  const leaving = ({ nodeStatus }: Entry): number => Number(nodeStatus.node.isLeaving);
  return entries.sort((a, b) => leaving(a) - leaving(b) || compareInQueue(a, b));
}

function entryOf(nodeStatus: NodeRolloutStatus): Entry[] {
  const { phase, node, state, cost } = nodeStatus;
  if (phase !== 'Waiting' || !state || !cost) return [];
  const hasFailedBefore = isFailure(resultOf(state)) || nodeStatus.gates?.stage === 'superseded';
  return [{ nodeStatus, state, name: node.metadata.name, cost, hasFailedBefore }];
}

/** A turn is approved at once, unless the node's pods have to be looked at first, or a test pod run. */
export function withTurn(spec: StateSpec, turn: Turn): StateSpec {
  if (dependsOnPods(turn) || awaitsFirstTest(turn)) return { ...withoutTurn(spec), turn };
  return { ...withoutTurn(spec), turn, approved: { turn: turn.id, at: turn.at } };
}
