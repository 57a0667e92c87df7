// Which revisions a node should have.
import { parseTime } from '../values/time.ts';
import type { RevisionRef } from './node-state.ts';
import type { NodeState, NodeView } from './objects.ts';
import { selects, type Rollout } from './rollouts.ts';
import { isFailure, resultOf } from './turn-state.ts';

export interface DesiredState {
  revisionRefs: RevisionRef[];
  selecting: Rollout[];
  /** It has only just come into the cluster, and has nothing of ours yet. */
  isNew: boolean;
  /** A new node on which no workloads were found, which gets what has worked elsewhere without waiting. */
  isJoining: boolean;
}

/** A node that is selected later than this waits its turn like any other. */
const YOUTH_MS = 15 * 60_000;

export function targetOf(
  node: NodeView,
  state: NodeState | undefined,
  rollouts: readonly Rollout[],
  now: number,
): DesiredState {
  const selecting = rollouts.filter((rollout) => selects(rollout, node));
  const isYoung = (parseTime(state?.metadata.creationTimestamp) || now) - node.createdAt < YOUTH_MS;
  const isNewTo = ({ profile, settings }: Rollout): boolean =>
    node.taints.some(({ key }) => key === settings.startupTaint) ||
    (isYoung && node.createdAt > parseTime(profile.metadata.creationTimestamp));
  const newTo = state?.status?.applied ? [] : selecting.filter(isNewTo);
  const isJoining =
    newTo.some(({ lastGood }) => lastGood) && !state?.spec.hasWorkloads && !isPastLastGood(state, selecting);

  const living = selecting.flatMap((rollout) => (isJoining ? rollout.lastGood : rollout.current) ?? []);
  const kept = keptOn(state, rollouts).filter(({ name }) => !selecting.some((rollout) => rollout.name === name));
  return { revisionRefs: [...living, ...kept], selecting, isNew: newTo.length > 0, isJoining };
}

/** A newer revision may be the very correction that a node needs which could not take the last good one. */
function isPastLastGood(state: NodeState | undefined, selecting: readonly Rollout[]): boolean {
  if (!state) return false;
  const { desired } = state.spec;
  const { plan } = state.status ?? {};
  const couldNotTakeIt = isFailure(resultOf(state)) || (plan?.hash === desired.hash && plan.refusal !== undefined);
  return selecting.some(({ name, current, lastGood }) => {
    const asked = desired.profiles.find((contributor) => contributor.name === name);
    return asked && (asked.content !== lastGood?.content || (couldNotTakeIt && asked.content !== current?.content));
  });
}

/** What the node has from profiles that were deleted with `deletionPolicy: Keep`. */
function keptOn(state: NodeState | undefined, rollouts: readonly Rollout[]): RevisionRef[] {
  if (!state) return [];
  const leaving = rollouts.filter(({ isDeleting, settings }) => isDeleting && settings.keepsChanges);
  const newly = (state.status?.applied?.profiles ?? [])
    .filter(({ name }) => leaving.some((rollout) => rollout.name === name))
    .map((contributor) => ({ ...contributor, kept: true }));
  const earlier = state.spec.desired.profiles.filter(({ kept }) => kept);
  return [...newly, ...earlier.filter(({ name }) => !newly.some((contributor) => contributor.name === name))];
}
