// The fleet as it would be if these profiles were stored or deleted, and what each node should then have.
import type { Fleet, Metadata, NodeState, ProfileObject, Revision } from '../rollout/objects.ts';
import { registrationWarnings } from '../change/kubelet/registration.ts';
import { restoresKept } from '../rollout/leaving.ts';
import { withStoredPause } from '../rollout/pausing.ts';
import { plannedRevision, unusableReferences } from '../rollout/revisions/planned-revision.ts';
import { specHash, historyOf, specInForce } from '../rollout/revisions/revisions.ts';
import { rolloutOf, selects, type Rollout } from '../rollout/rollouts.ts';
import { cachingResolver, desiredFor, type DesiredState, type ResolvedRevisions } from '../rollout/desired-state.ts';
import { liveFaults } from '../rollout/validity.ts';
import { unknownTopologyKey } from '../rollout/waits/topology.ts';
import { flagKeyIn, LABELS_FLAG } from '../profile/node-labels.ts';
import type { Profile } from '../profile/profile.ts';
import { hasReferences } from '../profile/references.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { compareText } from '../values/json.ts';
import { selectsNode } from '../k8s/selector.ts';
import { formatTime } from '../values/time.ts';
import type { SurveyedNode } from '../inspect/node.ts';
import { withPlannedValues } from './planned-values.ts';

export interface Request {
  put: readonly Profile[];
  /** The names of profiles to delete. */
  remove: readonly string[];
  /** Profiles as they will be while they are being deleted. They need not be stored. */
  leaving?: readonly ProfileObject[];
  /** A rollback brings back this revision's values too, whatever its Secrets hold now. */
  rollsBackTo?: Revision | undefined;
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
  now: number;
  /** The profiles of the request that select it, or that it has something from. */
  changes: ProfileChange[];
  desired: DesiredState;
  hash: string;
  /** Either is absent if a revision that it needs is no longer stored. */
  wanted: Profile[] | undefined;
  applied: Profile[] | undefined;
  /** The Secrets could not be read, so stand-ins take the place of their values. */
  hasStandIns: boolean;
}

interface Proposal {
  changes: ProfileChange[];
  inputs: NodePlanInput[];
}

/** What rules a profile out for every node. */
export function requestFaults({ put, rollsBackTo }: Request, fleet: SurveyedFleet): Diagnostic[] {
  const { nodes, profiles } = fleet;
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
    const versions = [...new Set(selected.flatMap(({ kubeletVersion }) => kubeletVersion ?? []))];
    return [
      ...liveFaults(profile, versions),
      ...topologyFaults(profile, selected),
      ...unusableReferences(profile, fleet, rollsBackTo),
      ...registrationWarnings(profile),
      ...(rollsBackTo ? [] : idleFlagWarnings(profile, fleet)),
    ];
  });
}

function topologyFaults({ spec }: Profile, nodes: readonly SurveyedNode[]): Diagnostic[] {
  const fault = unknownTopologyKey(spec.value, nodes);
  return fault ? [diagnose('invalid-value', spec.at(['rollout', 'topologyKey']), fault.message, fault.fix)] : [];
}

/** The same spec makes no new revision, so the flag would go on doing what it did in 0.1.0. */
function idleFlagWarnings({ name, spec }: Profile, fleet: Fleet): Diagnostic[] {
  const stored = fleet.profiles.get(name);
  const newest = stored && historyOf(stored, fleet).at(-1);
  const key = flagKeyIn(spec.value, LABELS_FLAG);
  if (key === undefined || !newest || specHash(newest.data.spec) !== specHash(spec.value)) return [];
  if (flagKeyIn(specInForce(newest), LABELS_FLAG) !== undefined) return [];
  const message = `Version 0.1.0 stored this revision, so its ${LABELS_FLAG} labels no running node.`;
  const fix = 'To label running nodes too, move the labels to spec.labels.';
  return [diagnose('needs-attention', spec.at(['kubelet', 'flags', key], 'key'), message, fix)];
}

export function propose(request: Request, fleet: SurveyedFleet, now: number): Proposal {
  const future = fleetAfter(request, fleet, now);
  const rollouts = [...future.profiles.values()].map((profile) => rolloutOf(profile, future));
  const named = [
    ...request.put.map(({ name }) => name),
    ...request.remove,
    ...(request.leaving ?? []).map(({ metadata }) => metadata.name),
  ];
  const changes = rollouts
    .filter(({ name }) => named.includes(name))
    .map((after): ProfileChange => {
      const stored = fleet.profiles.get(after.name);
      return { before: stored && rolloutOf(stored, fleet), after };
    });

  const context = { rollouts, now, resolve: cachingResolver(future) };
  const filled = new Map<Profile[], Profile[]>();
  const profilesOf = ({ profiles, configuration, isComplete }: ResolvedRevisions): Profile[] | undefined => {
    if (!isComplete) return undefined;
    const fill = (profile: Profile): Profile => withPlannedValues(asInFile(profile, request), configuration, future);
    if (!filled.has(profiles)) filled.set(profiles, profiles.map(fill));
    return filled.get(profiles);
  };

  const inputs: NodePlanInput[] = [];
  for (const node of [...fleet.nodes.values()].sort((a, b) => compareText(a.name, b.name))) {
    const state = fleet.states.get(node.name);
    const concerning = changes.filter((change) => concerns(change, node, state));
    if (concerning.length === 0) continue;
    const desired = desiredFor(node, state, context, 'finally');
    inputs.push({
      node,
      state,
      now,
      changes: concerning,
      desired,
      hash: desired.configuration.hash,
      wanted: profilesOf(desired),
      applied: profilesOf(context.resolve(state?.status?.applied?.profiles ?? [])),
      hasStandIns: !fleet.sources && desired.profiles.some(({ spec }) => hasReferences(spec.value)),
    });
  }
  return { changes, inputs };
}

/** The request's own copy of a profile knows its lines. */
function asInFile(profile: Profile, { put }: Request): Profile {
  const given = put.find(({ name }) => name === profile.name);
  return given && specHash(given.spec.value) === specHash(profile.spec.value) ? given : profile;
}

function concerns({ after }: ProfileChange, node: SurveyedNode, state: NodeState | undefined): boolean {
  const known = [...(state?.spec.desired.profiles ?? []), ...(state?.status?.applied?.profiles ?? [])];
  return (
    selects(after, node) ||
    known.some(({ name, kept }) => name === after.name && (!kept || restoresKept([after], name)))
  );
}

function fleetAfter({ put, remove, leaving = [], rollsBackTo }: Request, fleet: Fleet, now: number): Fleet {
  const [profiles, revisions] = [new Map(fleet.profiles), new Map(fleet.revisions)];
  const created = (name: string): Metadata => ({
    name,
    uid: `planned-${name}`,
    resourceVersion: '',
    creationTimestamp: formatTime(now),
  });
  for (const { name, spec } of put) {
    const stored = profiles.get(name);
    const written: ProfileObject = { metadata: created(name), ...stored, spec: withStoredPause(spec.value, stored) };
    const { profile, revision } = plannedRevision(written, fleet, rollsBackTo);
    profiles.set(name, profile);
    if (revision) revisions.set(revision.metadata.name, revision);
  }
  for (const name of remove) {
    const profile = profiles.get(name);
    if (profile) {
      profiles.set(name, { ...profile, metadata: { deletionTimestamp: formatTime(now), ...profile.metadata } });
    }
  }
  for (const profile of leaving) profiles.set(profile.metadata.name, profile);
  return { ...fleet, profiles, revisions };
}
