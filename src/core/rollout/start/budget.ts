// How many more nodes one rollout lets start, and if none, why.
import type { Blocker } from './blocker.ts';
import { canaryProgress } from './canary.ts';
import { departedNodes, replacedNodes } from '../turn/departures.ts';
import { maxUnavailableSlots, type Slots } from './max-unavailable.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet } from '../objects.ts';
import { overridesInEffect, type Overrides } from '../status/overrides.ts';
import type { Rollout } from '../rollouts.ts';
import type { CanaryRecord, DepartedNode, Halt } from '../status/status-schema.ts';
import { haltOf, stopOf } from './stop-rules.ts';
import { verificationOf, type Verification } from './test-pod-rules.ts';
import { failingGateOf } from '../waits/gate.ts';

/** The slots are counted before this decision gives any turn. */
export interface RolloutBudget {
  readonly rollout: Rollout;
  readonly members: readonly NodeRolloutStatus[];
  /** Set while no node may start, whatever the slots. */
  readonly stop: Blocker | undefined;
  /** A failure that has to be remembered. */
  readonly halt: Halt | undefined;
  readonly canary: CanaryRecord | undefined;
  readonly departed: DepartedNode[];
  /** New nodes that were drained, and then deleted. */
  readonly replaced: string[];
  readonly availableSlots: number;
  /** While the other nodes wait for them, these may change again, within `slotsWithinMaxUnavailable`. */
  readonly canaries: readonly string[];
  readonly slotsWithinMaxUnavailable: number;
  /** Why there are no more slots than that. */
  readonly limit: Blocker;
  /** A gate that fails for a node that has changed. */
  readonly failingGate: Blocker | undefined;
  readonly verification: Verification;
  /** What it loses and takes over on its nodes, as they are now. */
  readonly overrides: Overrides;
}

export function rolloutBudgetOf(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  fleet: Fleet,
  now: number,
): RolloutBudget {
  const maxUnavailable = maxUnavailableSlots(rollout, members, now);
  const { slots: canary, record } = canaryProgress(rollout, members, fleet.nodes, now);
  const halt = haltOf(rollout, members, fleet, record);
  return {
    rollout,
    members,
    stop: stopOf({ rollout, members, halt }),
    halt,
    canary: record,
    departed: departedNodes(rollout, fleet, now),
    replaced: replacedNodes(rollout, fleet),
    availableSlots: Math.min(maxUnavailable.available, canary?.available ?? Infinity),
    canaries: canary?.canaries ?? [],
    slotsWithinMaxUnavailable: maxUnavailable.available,
    failingGate: failingGateOf(members),
    verification: verificationOf(rollout, members, now),
    limit: limitToReport(maxUnavailable, canary),
    overrides: overridesInEffect(rollout.name, members, fleet),
  };
}

/** The tighter one. Nodes that are down are worse news than a wait for the canary, unless it is unhealthy. */
function limitToReport(maxUnavailable: Slots, canary: Slots | undefined): Blocker {
  if (!canary) return maxUnavailable.limit;
  if (canary.available > Math.max(maxUnavailable.available, 0)) return maxUnavailable.limit;
  if (canary.limit.reason === 'CanaryUnwell') return canary.limit;
  return maxUnavailable.limit.reason === 'NodesDown' ? maxUnavailable.limit : canary.limit;
}

export function budgetsGoverning({ governing }: NodeRolloutStatus, budgets: readonly RolloutBudget[]): RolloutBudget[] {
  return budgets.filter(({ rollout }) => governing.includes(rollout));
}
