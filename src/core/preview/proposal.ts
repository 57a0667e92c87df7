// The fleet as it would be if these profiles were stored or deleted, and what each node should then have.
import type { RevisionRef } from '../rollout/node-state.ts';
import type { Fleet, Metadata, NodeState, ProfileObject, Revision } from '../rollout/objects.ts';
import { configurationOf, historyOf, nextRevision, profileOf, specHash } from '../rollout/revisions.ts';
import { changedRollouts, rolloutOf, selects, type Rollout } from '../rollout/rollouts.ts';
import { targetOf } from '../rollout/desired-state.ts';
import { liveFaults } from '../rollout/validity.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { compareText } from '../values/json.ts';
import { selectsNode } from '../k8s/selector.ts';
import { formatTime } from '../values/time.ts';
import type { SurveyedNode } from '../inspect/node.ts';

export interface Request {
  put: readonly Profile[];
  /** The names of profiles to delete. */
  remove: readonly string[];
}

export interface SurveyedFleet extends Fleet {
  nodes: ReadonlyMap<string, SurveyedNode>;
}

/** One profile of the request. */
export interface ProfileChange {
  /** Absent for a new profile. */
  before: Rollout | undefined;
  after: Rollout;
}

/** One node that the request concerns. */
export interface NodePlanInput {
  node: SurveyedNode;
  state: NodeState | undefined;
  /** The moves that select it, or that it has something from. */
  moves: ProfileChange[];
  /** The rollouts whose rules its change follows. */
  governing: Rollout[];
  selecting: Rollout[];
  contributors: RevisionRef[];
  hash: string;
  /** Either is absent if a revision that it needs is no longer stored. */
  wanted: Profile[] | undefined;
  applied: Profile[] | undefined;
}

interface Proposal {
  moves: ProfileChange[];
  aims: NodePlanInput[];
}

/** What rules a profile out for every node. */
export function requestFaults({ put }: Request, { nodes, profiles }: SurveyedFleet): Diagnostic[] {
  return put.flatMap((profile) => {
    if (profiles.get(profile.name)?.metadata.deletionTimestamp !== undefined) {
      const message = `The profile ${profile.name} is being deleted.`;
      return [
        diagnose('profile-conflict', profile.spec.at([]), message, 'Wait until it is gone, or use another name.'),
      ];
    }
    const selected = [...nodes.values()].filter(({ labels }) =>
      selectsNode(profile.spec.value.nodeSelector ?? {}, labels),
    );
    return liveFaults(profile, [...new Set(selected.flatMap(({ kubeletVersion }) => kubeletVersion ?? []))]);
  });
}

export function propose(request: Request, fleet: SurveyedFleet, now: number): Proposal {
  const future = fleetAfter(request, fleet, now);
  const rollouts = [...future.profiles.values()].map((profile) => rolloutOf(profile, future));
  const named = [...request.put.map(({ name }) => name), ...request.remove];
  const moves = rollouts
    .filter(({ name }) => named.includes(name))
    .map((after): ProfileChange => {
      const stored = fleet.profiles.get(after.name);
      return { before: stored && rolloutOf(stored, fleet), after };
    });

  const profilesOf = (contributors: readonly RevisionRef[]): Profile[] | undefined => {
    const profiles = contributors.map((contributor) => {
      const spec = future.revisions.get(contributor.revision)?.data.spec;
      // The file's own copy knows its lines.
      const given = request.put.find(({ name }) => name === contributor.name && !contributor.kept);
      if (spec && given && specHash(given.spec.value) === specHash(spec)) return given;
      return spec && profileOf(contributor, spec);
    });
    return profiles.every((profile) => profile !== undefined) ? profiles : undefined;
  };

  const aims: NodePlanInput[] = [];
  for (const node of [...fleet.nodes.values()].sort((a, b) => compareText(a.name, b.name))) {
    const state = fleet.states.get(node.name);
    const concerning = moves.filter((move) => awaiting(move, node, state));
    if (concerning.length === 0) continue;
    const { selecting, revisionRefs: first } = targetOf(node, state, rollouts, now);
    // A joining node gets the last good revisions first, but it ends with the current ones like any other.
    const contributors = [...selecting.flatMap(({ current }) => current ?? []), ...first.filter(({ kept }) => kept)];
    const had = state?.status?.applied?.profiles ?? [];
    const changed = changedRollouts(rollouts, had, contributors);
    aims.push({
      node,
      state,
      moves: concerning,
      governing: changed.length > 0 ? changed : selecting,
      selecting,
      contributors,
      hash: configurationOf(contributors).hash,
      wanted: profilesOf(contributors),
      applied: profilesOf(had),
    });
  }
  return { moves, aims };
}

function awaiting({ after }: ProfileChange, node: SurveyedNode, state: NodeState | undefined): boolean {
  const known = [...(state?.spec.desired.profiles ?? []), ...(state?.status?.applied?.profiles ?? [])];
  return selects(after, node) || known.some(({ name, kept }) => name === after.name && !kept);
}

function fleetAfter({ put, remove }: Request, fleet: Fleet, now: number): Fleet {
  const [profiles, revisions] = [new Map(fleet.profiles), new Map(fleet.revisions)];
  const created = (name: string): Metadata => ({
    name,
    uid: `planned-${name}`,
    resourceVersion: '',
    creationTimestamp: formatTime(now),
  });
  for (const { name, spec } of put) {
    const profile: ProfileObject = { metadata: created(name), ...profiles.get(name), spec: spec.value };
    profiles.set(name, profile);
    const history = historyOf(profile, fleet);
    const latest = history.at(-1);
    if (latest && specHash(latest.data.spec) === specHash(spec.value)) continue;
    const revision = nextRevision(profile, history) as Revision;
    revisions.set(revision.metadata.name, revision);
  }
  for (const name of remove) {
    const profile = profiles.get(name);
    if (profile) {
      profiles.set(name, { ...profile, metadata: { deletionTimestamp: formatTime(now), ...profile.metadata } });
    }
  }
  return { ...fleet, profiles, revisions };
}
