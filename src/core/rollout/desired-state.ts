// What a node should have: its revisions, their merge order and its taints. The controller, agents and `plan` share it.
import { inMergeOrder } from '../profile/merge.ts';
import { marksOf, type Marks } from '../profile/node-marks.ts';
import type { Profile } from '../profile/profile.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { newestTested } from './start/canary-record.ts';
import { joiningOf, type Joining } from './start/joining.ts';
import { restoresKept } from './leaving.ts';
import type { Configuration, RevisionRef } from './node-state.ts';
import type { Fleet, NodeState, NodeView } from './objects.ts';
import { configurationOf, profileOf, specsIn } from './revisions/revisions.ts';
import { changedRollouts, selects, type Rollout } from './rollouts.ts';

export interface ResolvedRevisions {
  configuration: Configuration;
  /** In merge order, lowest priority first. */
  profiles: Profile[];
  marks: Marks;
  /** False if a revision is no longer stored, so that `profiles` lacks it. */
  isComplete: boolean;
}

export interface DesiredState extends ResolvedRevisions, Joining {
  /** It is joining, and is offered revisions that are not yet on every node. */
  isEarly: boolean;
  /** Every rollout, whether or not it selects the node. */
  rollouts: readonly Rollout[];
  /** What it last committed. */
  appliedProfiles: Profile[];
  selecting: Rollout[];
  /** The rollouts from which the node is to get something other than what it has. */
  changed: Rollout[];
  /** The rollouts whose rules its pending change follows. */
  governing: Rollout[];
  /** Only profiles that were deleted with `deletionPolicy: Keep` remain, and no other has yet to be taken off. */
  isOnlyKept: boolean;
}

export interface DesiredContext {
  rollouts: readonly Rollout[];
  now: number;
  resolve: (revisionRefs: readonly RevisionRef[]) => ResolvedRevisions;
}

/** A joining node gets tested revisions `next`, and `finally` the current ones like any other node. */
export function desiredFor(
  node: NodeView,
  state: NodeState | undefined,
  { rollouts, now, resolve }: DesiredContext,
  when: 'next' | 'finally' = 'next',
): DesiredState {
  const selecting = rollouts.filter((rollout) => selects(rollout, node));
  const joining = joiningOf(node, state, selecting, now);
  const revisionOf = (rollout: Rollout): RevisionRef | undefined => {
    if (!joining.isJoining || when === 'finally') return rollout.current;
    return joining.isEarly ? newestTested(rollout) : rollout.lastGood;
  };
  const live = selecting.flatMap((rollout) => revisionOf(rollout) ?? []);
  const kept = keptOn(state, rollouts).filter(({ name }) => !hasName(selecting, name) && !restoresKept(rollouts, name));
  const revisionRefs = [...live, ...kept];

  const applied = state?.status?.applied?.profiles ?? [];
  const changed = changedRollouts(rollouts, applied, revisionRefs);
  const { configuration, profiles, marks, isComplete } = resolve(revisionRefs);
  // Field by field: V8 is slow to add fields after a leading spread, and this runs for every node in every pass.
  return {
    configuration,
    profiles,
    marks,
    isComplete,
    isNew: joining.isNew,
    isJoining: joining.isJoining,
    isEarly: joining.isEarly,
    rollouts,
    appliedProfiles: resolve(applied).profiles,
    selecting,
    changed,
    governing: changed.length > 0 ? changed : selecting,
    isOnlyKept: live.length === 0 && kept.length > 0 && applied.every(({ name }) => hasName(kept, name)),
  };
}

export function resolveRevisions(
  revisionRefs: readonly RevisionRef[],
  specOf: (revision: string) => ProfileSpec | undefined,
): ResolvedRevisions {
  const profiles = revisionRefs.flatMap((revisionRef) => {
    const spec = specOf(revisionRef.revision);
    return spec ? [profileOf(revisionRef, spec)] : [];
  });
  return {
    configuration: configurationOf(revisionRefs),
    profiles: inMergeOrder(profiles),
    marks: marksOf(profiles),
    isComplete: profiles.length === revisionRefs.length,
  };
}

/** Most nodes share a few sets of revisions, so each set is resolved once. */
export function cachingResolver({ revisions }: Pick<Fleet, 'revisions'>): DesiredContext['resolve'] {
  const cache = new Map<string, ResolvedRevisions>();
  return (revisionRefs) => {
    const key = revisionRefs.map(({ revision, kept, keptOrder }) => `${revision}/${kept}/${keptOrder}`).join();
    const resolved = cache.get(key) ?? resolveRevisions(revisionRefs, specsIn(revisions));
    cache.set(key, resolved);
    return resolved;
  };
}

/** What the node has from profiles that were deleted with `deletionPolicy: Keep`. */
function keptOn(state: NodeState | undefined, rollouts: readonly Rollout[]): RevisionRef[] {
  if (!state) return [];
  const earlier = state.spec.desired.profiles.filter(({ kept }) => kept);
  const leaving = rollouts.filter(({ isDeleting, settings }) => isDeleting && settings.keepsChanges);
  // While it was live, a profile won its ties with those kept before it. Deleting it must not undo that.
  const nextOrder = Math.max(0, ...earlier.map(({ keptOrder = 0 }) => keptOrder + 1));
  const newly = (state.status?.applied?.profiles ?? [])
    .filter(({ name }) => hasName(leaving, name))
    .map(({ name, revision, content }): RevisionRef => {
      const recorded = earlier.find((each) => each.name === name);
      const keptOrder = recorded ? recorded.keptOrder : nextOrder;
      return { name, revision, content, kept: true, ...(keptOrder ? { keptOrder } : {}) };
    });
  return [...newly, ...earlier.filter(({ name }) => !hasName(newly, name))];
}

function hasName(items: readonly { name: string }[], name: string): boolean {
  return items.some((item) => item.name === name);
}
