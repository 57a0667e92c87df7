// The rules that a waiting node must pass before it gets a turn. The first that applies gives the reason.
import { formatSpan } from '../../values/time.ts';
import { fewOf } from '../../values/wording.ts';
import { firstBlocker, type Blocker, type Rule } from './blocker.ts';
import type { RolloutBudget } from './budget.ts';
import { isNewerThanRevision, MOST_REPLACED } from '../turn/departures.ts';
import { MAX_BACKOFF_MS, repeatsOf, skipsOf } from './new-turn.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import { pauseReasonOf } from '../pausing.ts';
import { withReason } from '../reason-text.ts';
import { controlPlaneIsBusy, controlPlaneIsDown, rebootsKeepRepeating, type ControlPlaneNode } from './reboot-rules.ts';
import { costsMore } from '../settings.ts';
import { testPodIsMissing } from './test-pod-rules.ts';
import { isRepairTurn, openTurn, verifiedAt } from '../turn/turn-state.ts';
import { gateIsShut } from '../waits/gate.ts';
import { nodeIsHeld } from '../waits/hold.ts';
import { podsAreAwaited } from '../waits/pods.ts';
import { zoneIsNotOpen, type ZoneState } from '../waits/zones.ts';
import { windowIsClosed } from '../waits/window.ts';

export interface StopInput {
  nodeStatus: NodeRolloutStatus;
  /** Those of the rollouts that govern the node. */
  budgets: readonly RolloutBudget[];
}

export interface StartInput extends StopInput {
  /** How many slots of each budget this decision has already given to nodes ahead in the queue. */
  taken: ReadonlyMap<RolloutBudget, number>;
  /** With the turns that this decision has given so far. */
  controlPlane: readonly ControlPlaneNode[];
  zones: readonly ZoneState[];
  now: number;
}

const FIRST_BACKOFF_MS = 15_000;
/** After this many repairs in a row, the drift is reported as a fault. */
const USUAL_REPEATS = 3;

/** These are asked again until the turn is approved, so they also end a drain. */
const STOP_RULES: readonly Rule<StopInput>[] = [nodeIsHeld, profileIsPaused, rolloutIsStopped, costIsNotConfirmed];
const START_RULES: readonly Rule<StartInput>[] = [
  ...STOP_RULES,
  podsAreAwaited,
  nodeIsNotReady,
  nodesKeepBeingReplaced,
  testPodIsMissing,
  rebootsKeepRepeating,
  controlPlaneIsDown,
  windowIsClosed,
  controlPlaneIsBusy,
  zoneIsNotOpen,
  noSlotIsLeft,
  repairIsTooSoon,
  // Last, so that gates are read only for a node that could otherwise start.
  gateIsShut,
];

export function startBlocker(input: StartInput): Blocker | undefined {
  return firstBlocker(START_RULES, input);
}

export function stopBlocker(input: StopInput): Blocker | undefined {
  // The other rules are about the newer revision.
  if (isRepairTurn(openTurn(input.nodeStatus.state))) return nodeIsHeld(input) ?? profileIsPaused(input);
  return firstBlocker(STOP_RULES, input);
}

function profileIsPaused({ nodeStatus }: StopInput): Blocker | undefined {
  // It gets what every node has run with, and may be of no use until it has.
  if (nodeStatus.isJoining) return undefined;
  const paused = nodeStatus.awaiting.find(({ settings }) => settings.paused);
  return paused && { reason: 'Paused', message: withReason(`${paused.name} is paused`, pauseReasonOf(paused.profile)) };
}

function rolloutIsStopped({ nodeStatus: { isJoining, unconfirmed }, budgets }: StopInput): Blocker | undefined {
  // While there is trouble it gets the last good revision, which the trouble is not about.
  if (isJoining) return undefined;
  const { stop, rollout } = budgets.find((budget) => budget.stop) ?? {};
  if (!stop || !rollout) return undefined;
  const { reason } = stop;
  if (reason === 'Planning') return stop;
  if (reason === 'Invalid') return { reason, message: `${rollout.name} is invalid` };
  if (reason === 'CostNotConfirmed' && unconfirmed) return { reason, message: unconfirmed.message };
  return { reason, message: `${rollout.name} has halted` };
}

function costIsNotConfirmed({ nodeStatus: { unconfirmed } }: StopInput): Blocker | undefined {
  return unconfirmed && { reason: 'CostNotConfirmed', message: unconfirmed.message };
}

/** A joining node may lack its network plugin until it has the profile, or has lost the startup taint. */
function nodeIsNotReady({ nodeStatus }: StartInput): Blocker | undefined {
  if (nodeStatus.node.isReady || skipsOf(nodeStatus)) return undefined;
  return { reason: 'NodeNotReady', message: 'the node is not Ready' };
}

function nodesKeepBeingReplaced({ nodeStatus: { node, cost, isJoining }, budgets }: StartInput): Blocker | undefined {
  if (!costsMore(cost ?? 'none', 'restart') || isJoining) return undefined;
  const churning = budgets.find(
    ({ rollout, replaced }) => replaced.length >= MOST_REPLACED && isNewerThanRevision(node, rollout),
  );
  if (!churning) return undefined;
  const message = `new nodes are no longer drained, since ${fewOf(churning.replaced)} were deleted soon after their drains`;
  return { reason: 'NodesReplaced', message };
}

function noSlotIsLeft({ nodeStatus, budgets, taken }: StartInput): Blocker | undefined {
  if (skipsOf(nodeStatus)) return undefined;
  const full = budgets.find((budget) => {
    const isCanary = budget.canaries.includes(nodeStatus.node.metadata.name);
    const slots = isCanary ? budget.slotsWithinMaxUnavailable : budget.availableSlots;
    return slots <= (taken.get(budget) ?? 0);
  });
  return full?.limit;
}

/** Something that keeps undoing our change must not keep a kubelet restarting, so each repair waits longer. */
export function repairIsTooSoon({ nodeStatus, now }: Pick<StartInput, 'nodeStatus' | 'now'>): Blocker | undefined {
  const repeats = repeatsOf(nodeStatus, now);
  if (repeats === 0) return undefined;
  const backoffMs = repeats < 2 ? 0 : Math.min(FIRST_BACKOFF_MS * 4 ** (repeats - 2), MAX_BACKOFF_MS);
  const waitMs = Math.max(backoffMs, ...nodeStatus.governing.map(({ settings }) => settings.soakMs));
  if (now >= verifiedAt(nodeStatus.state) + waitMs) return undefined;
  if (repeats <= USUAL_REPEATS) {
    return { reason: 'RepairBackoff', message: 'it drifted soon after its last change, so the repair waits' };
  }
  const message = `something keeps undoing the change, so this repair waits ${formatSpan(waitMs)}`;
  return { reason: 'KeepsDrifting', message };
}
