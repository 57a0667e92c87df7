// Whether a node has only just come into the cluster, and so need not wait in the queue.
import { parseTime } from '../../values/time.ts';
import { newestTested } from './canary-record.ts';
import type { NodeState, NodeView } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import { isFailure, resultOf } from '../turn/turn-state.ts';

export interface Joining {
  /** It has only just come into the cluster, and has nothing of ours yet. */
  isNew: boolean;
  /** A new node on which no workloads were found, which gets what has worked elsewhere without waiting. */
  isJoining: boolean;
}

/** `isEarly`: it is offered revisions that have passed their canaries, and are not yet on every node. */
type Offer = Joining & { isEarly: boolean };

/** A node that is first selected later than this after its creation waits its turn like any other. */
const NEW_FOR_MS = 15 * 60_000;

export function joiningOf(
  node: NodeView,
  state: NodeState | undefined,
  selecting: readonly Rollout[],
  now: number,
): Offer {
  if (state?.status?.applied) return { isNew: false, isJoining: false, isEarly: false };
  const selectedAt = parseTime(state?.metadata.creationTimestamp) || now;
  const isYoung = selectedAt - node.createdAt < NEW_FOR_MS;
  const newTo = selecting.filter(({ profile, settings }) => {
    if (node.taints.some(({ key }) => key === settings.startupTaint)) return true;
    return isYoung && node.createdAt > parseTime(profile.metadata.creationTimestamp);
  });
  const isNew = newTo.length > 0;
  if (state?.spec.hasWorkloads) return { isNew, isJoining: false, isEarly: false };

  // A node is offered them once, as it arrives. If it cannot take them, or they fall into doubt, it gets the last good ones.
  const isAhead = state !== undefined && isAheadOfLastGood(state, selecting);
  const wasEarly = isAhead && state.spec.desired.early === true;
  const mayBeEarly = !state || (wasEarly && !couldNotTakeIt(state));
  const hasNewer = selecting.some((rollout) => newestTested(rollout)?.content !== rollout.lastGood?.content);
  if (mayBeEarly && hasNewer && newTo.some(newestTested)) return { isNew, isJoining: true, isEarly: true };

  const hasGoodRevision = newTo.some(({ lastGood }) => lastGood);
  const isQueued = state !== undefined && !wasEarly && (isAhead || awaitsCorrection(state, selecting));
  return { isNew, isJoining: hasGoodRevision && !isQueued, isEarly: false };
}

function askedOf({ spec }: NodeState, { name }: Rollout): string | undefined {
  return spec.desired.profiles.find((revisionRef) => revisionRef.name === name)?.content;
}

function isAheadOfLastGood(state: NodeState, selecting: readonly Rollout[]): boolean {
  return selecting.some((rollout) => ![undefined, rollout.lastGood?.content].includes(askedOf(state, rollout)));
}

function couldNotTakeIt(state: NodeState): boolean {
  const { desired, turn } = state.spec;
  const plan = state.status?.plan;
  const hasRefused = plan?.hash === desired.hash && plan.refusal !== undefined;
  return hasRefused || (turn?.hash === desired.hash && isFailure(resultOf(state)));
}

/** If a node could not take the last good revision, a newer one may be the correction that it needs. */
function awaitsCorrection(state: NodeState, selecting: readonly Rollout[]): boolean {
  if (!couldNotTakeIt(state)) return false;
  return selecting.some((rollout) => ![undefined, rollout.current?.content].includes(askedOf(state, rollout)));
}
