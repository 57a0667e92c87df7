// Whether a node has only just come into the cluster, and so need not wait in the queue.
import { parseTime } from '../values/time.ts';
import type { NodeState, NodeView } from './objects.ts';
import type { Rollout } from './rollouts.ts';
import { isFailure, resultOf } from './turn-state.ts';

export interface Joining {
  /** It has only just come into the cluster, and has nothing of ours yet. */
  isNew: boolean;
  /** A new node on which no workloads were found, which gets what has worked elsewhere without waiting. */
  isJoining: boolean;
}

/** A node that is first selected later than this after its creation waits its turn like any other. */
const NEW_FOR_MS = 15 * 60_000;

export function joiningOf(
  node: NodeView,
  state: NodeState | undefined,
  selecting: readonly Rollout[],
  now: number,
): Joining {
  if (state?.status?.applied) return { isNew: false, isJoining: false };
  const selectedAt = parseTime(state?.metadata.creationTimestamp) || now;
  const isYoung = selectedAt - node.createdAt < NEW_FOR_MS;
  const newTo = selecting.filter(({ profile, settings }) => {
    if (node.taints.some(({ key }) => key === settings.startupTaint)) return true;
    return isYoung && node.createdAt > parseTime(profile.metadata.creationTimestamp);
  });
  const hasGoodRevision = newTo.some(({ lastGood }) => lastGood);
  return {
    isNew: newTo.length > 0,
    isJoining: hasGoodRevision && !state?.spec.hasWorkloads && !isPastLastGood(state, selecting),
  };
}

/** If a node could not take the last good revision, a newer one may be the correction that it needs. */
function isPastLastGood(state: NodeState | undefined, selecting: readonly Rollout[]): boolean {
  if (!state) return false;
  const { desired } = state.spec;
  const plan = state.status?.plan;
  const hasRefused = plan?.hash === desired.hash && plan.refusal !== undefined;
  const couldNotTakeIt = hasRefused || isFailure(resultOf(state));
  return selecting.some(({ name, current, lastGood }) => {
    const asked = desired.profiles.find((revisionRef) => revisionRef.name === name);
    if (!asked) return false;
    if (asked.content !== lastGood?.content) return true;
    return couldNotTakeIt && asked.content !== current?.content;
  });
}
