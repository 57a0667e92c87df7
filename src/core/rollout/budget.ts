// How many more nodes one rollout lets start, and if none, why.
import { formatSpan, parseTime } from '../values/time.ts';
import { fewOf } from '../values/wording.ts';
import type { Rollout } from './rollouts.ts';
import { maxUnavailableOf } from './settings.ts';
import type { NodeRolloutStatus } from './node-status.ts';
import { conditionOf } from './status-schema.ts';
import { isFailure, isOverdue, openTurn, resultOf, verifiedAt } from './turn-state.ts';

interface Blocker {
  reason:
    | 'Invalid'
    | 'Paused'
    | 'Halted'
    | 'CostNotConfirmed'
    | 'NodesDown'
    | 'CanaryUnwell'
    | 'Planning'
    | 'Canary'
    | 'Soak'
    | 'Budget';
  message: string;
}

export interface RolloutBudget {
  rollout: Rollout;
  members: NodeRolloutStatus[];
  /** Set while no node may start, whatever the budget. */
  stop: Blocker | undefined;
  /** A failure that has to be remembered. */
  halt: string | undefined;
  availableSlots: number;
  /** While they have the say, they may change again, within `roomInBudget`. */
  canaries: NodeRolloutStatus[];
  slotsWithinMaxUnavailable: number;
  /** Why there is no more room than that. */
  limit: Blocker;
}

/** How long the first node waits for the other agents' plans, so that a surprise in one comes before any change. */
const PLANNING_MS = 60_000;

export function rolloutBudgetOf(rollout: Rollout, members: NodeRolloutStatus[], now: number): RolloutBudget {
  const halt = haltOf(rollout, members);
  const [budget, canary] = [budgetRoom(rollout, members, now), canaryRoom(rollout, members, now)];
  const isCanaryTheCause = budget.limit.reason !== 'NodesDown' || canary?.limit.reason === 'CanaryUnwell';
  const tighter = canary && canary.availableSlots <= Math.max(budget.availableSlots, 0) && isCanaryTheCause;
  const { limit } = tighter ? canary : budget;
  const availableSlots = Math.min(budget.availableSlots, canary?.availableSlots ?? Infinity);
  const canaries = canary?.canaries ?? [];
  return {
    rollout,
    members,
    stop: stopOf(rollout, members, halt),
    halt,
    availableSlots,
    canaries,
    slotsWithinMaxUnavailable: budget.availableSlots,
    limit,
  };
}

/** Whether the node's latest turn was a place in the queue of this attempt. */
function tookPart({ state }: NodeRolloutStatus, { id }: Rollout): boolean {
  const turn = state?.spec.turn;
  return turn !== undefined && !turn.skips && !turn.gaveUpAt && turn.rollouts.includes(id);
}

function haltOf(rollout: Rollout, members: readonly NodeRolloutStatus[]): string | undefined {
  const remembered = rollout.profile.status?.halt;
  if (remembered?.rollout === rollout.id) return remembered.message;
  const failed = members.find((each) => each.phase === 'Failed' && tookPart(each, rollout) && !openTurn(each.state));
  return failed && `${failed.node.metadata.name}: ${failed.message}`;
}

function stopOf(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  halt: string | undefined,
): Blocker | undefined {
  const { faults, settings, needsRevision } = rollout;
  if (faults.length > 0) {
    const sentences = faults.map(({ path, message, fix }) => `${path}: ${message} ${fix}`);
    return { reason: 'Invalid', message: sentences.join('\n') };
  }
  if (needsRevision) return { reason: 'Planning', message: 'the controller has yet to store the revision' };
  if (halt !== undefined) return { reason: 'Halted', message: halt };
  // This halt lifts itself if the agent comes back with good news, or the node is deleted.
  const silent = members.find((each) => each.phase === 'Failed' && tookPart(each, rollout) && openTurn(each.state));
  if (silent) return { reason: 'Halted', message: `${silent.node.metadata.name}: ${silent.message}` };
  const regretful = rollout.isGood ? undefined : members.find((each) => tookPart(each, rollout) && hasGivenUp(each));
  if (regretful) return { reason: 'Halted', message: `${regretful.node.metadata.name}: ${regretful.message}` };
  if (settings.paused) return { reason: 'Paused', message: 'the rollout is paused' };

  // A surprise puts a new revision in doubt everywhere. A way back, or a repair, goes on where it may.
  if (rollout.isProven) return undefined;
  const dearer = members.find(({ unconfirmed, isNew }) => !isNew && unconfirmed?.by.includes(rollout));
  return dearer?.unconfirmed && { reason: 'CostNotConfirmed', message: dearer.unconfirmed.message };
}

/** It committed the change, and now refuses what it has: the host has had to set it aside, say. */
function hasGivenUp({ phase, state, target }: NodeRolloutStatus): boolean {
  return phase === 'Refused' && state?.status?.applied?.hash === target.hash;
}

type Room = Pick<RolloutBudget, 'availableSlots' | 'limit'> & Partial<Pick<RolloutBudget, 'canaries'>>;

function namesOf(nodeStatuses: readonly NodeRolloutStatus[]): string {
  return fewOf(nodeStatuses.map(({ node }) => node.metadata.name));
}

function budgetRoom(rollout: Rollout, members: readonly NodeRolloutStatus[], now: number): Room {
  const counted = members.filter(({ isJoining }) => !isJoining);
  const isSilent = ({ state, target }: NodeRolloutStatus): boolean =>
    openTurn(state)?.hash === target.hash && isOverdue(state!, now);
  const isChanging = ({ node, state, target, patch }: NodeRolloutStatus): boolean => {
    const turn = openTurn(state);
    if (!turn) return node.hasOurCordon && patch !== undefined;
    if (isOverdue(state!, now)) return false;
    // An agent drops a turn that is out of date, so a node that is down will not begin it.
    return node.isReady || (turn.hash === target.hash && !turn.skips);
  };
  const isExcused = ({ state }: NodeRolloutStatus): boolean => {
    const turn = state?.spec.turn;
    return rollout.isRepair && !(turn && !turn.skips && turn.rollouts.some((id) => id.startsWith(rollout.series)));
  };
  const changing = counted.filter(isChanging);
  const down = counted.filter(
    (each) => (!each.node.isReady || isSilent(each)) && !isChanging(each) && !isExcused(each),
  );
  const budget = maxUnavailableOf(rollout.settings, counted.length);
  const limit: Blocker =
    down.length >= budget
      ? {
          reason: 'NodesDown',
          message: `maxUnavailable allows ${budget}, and that many are not Ready: ${namesOf(down)}`,
        }
      : { reason: 'Budget', message: 'waiting for its turn' };
  return { availableSlots: budget - changing.length - down.length, limit };
}

/** `undefined` once the canaries have had their say. */
function canaryRoom(rollout: Rollout, members: readonly NodeRolloutStatus[], now: number): Room | undefined {
  const { canary, soakMs } = rollout.settings;
  const since = episodeStart(rollout, now);
  const started = members.filter(
    (each) =>
      tookPart(each, rollout) &&
      parseTime(each.state!.spec.turn!.at) >= since &&
      resultOf(each.state)?.outcome !== 'dropped',
  );
  const closed = (reason: Blocker['reason'], message: string): Room => ({
    availableSlots: 0,
    limit: { reason, message },
    canaries: started,
  });
  const isAnyonePlanning = members.some(({ phase, node }) => phase === 'Planning' && node.isReady);
  if (started.length === 0 && isAnyonePlanning && now < rollout.startedAt + PLANNING_MS) {
    return closed('Planning', "waiting for the other agents' plans");
  }
  if (canary === 0 || started.length > canary) return undefined;

  const changing = started.filter(({ state }) => openTurn(state) || isFailure(resultOf(state)));
  const unwell = started.filter((each) => !changing.includes(each) && !isWell(each));
  if (unwell.length > 0) {
    return closed(
      'CanaryUnwell',
      `the canary ${namesOf(unwell)} is not Ready, is under pressure, or has lost the change`,
    );
  }
  if (started.length < canary || changing.length > 0) {
    return {
      availableSlots: canary - started.length,
      limit: { reason: 'Canary', message: 'waiting for the canary' },
      canaries: started,
    };
  }
  const soakEnd = soakMs + Math.max(...started.map(({ node, state }) => Math.max(verifiedAt(state!), node.readySince)));
  return now < soakEnd ? closed('Soak', `the canary soaks for ${formatSpan(soakMs)}`) : undefined;
}

/** Once every node has had a revision, each new spell of work, such as drift, has a canary of its own. */
function episodeStart({ isGood, profile }: Rollout, now: number): number {
  if (!isGood) return 0;
  const ready = conditionOf(profile.status, 'Ready');
  return ready?.status === 'False' ? parseTime(ready.lastTransitionTime) : now;
}

function isWell({ node, state, drift }: NodeRolloutStatus): boolean {
  const changedAt = parseTime(state!.spec.approved?.at);
  const holdsTheChange = drift.length === 0 && state!.status?.trouble === undefined;
  return holdsTheChange && node.isReady && node.pressures.every(({ since }) => since < changedAt);
}
