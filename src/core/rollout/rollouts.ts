// One profile's present attempt to reach its nodes.
import { storedContentErrors } from '../check/content/live.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { selectsNode } from '../k8s/selector.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { parseTime } from '../values/time.ts';
import { AUTHORSHIP } from './revisions/authorship.ts';
import { confirmationOf, type Confirmation } from './start/consent.ts';
import { readingInStatus, type GateReading } from './gates/reading.ts';
import { isHolding } from './revisions/held-values.ts';
import { EXPIRY_ANNOTATION, REPAIR_ANNOTATION, RETRY_ANNOTATION } from './names.ts';
import type { RevisionRef } from './node-state.ts';
import type { Fleet, NodeView, ProfileObject, Revision } from './objects.ts';
import { NO_VALUES, wantedValues, type Fault, type WantedValues } from './revisions/revision-values.ts';
import { revisionHash, revisionRefOf, historyOf, specHash } from './revisions/revisions.ts';
import { revertsFinishedRollout, trustedRevisions } from './revisions/rollbacks.ts';
import { settingsOf, type RolloutSettings } from './settings.ts';
import { storedFaults } from './validity.ts';
import { isParked } from './waits/parked.ts';
import { unknownTopologyKey } from './waits/topology.ts';

export interface Rollout {
  name: string;
  profile: ProfileObject;
  settings: RolloutSettings;
  /** The newest valid revision, which an invalid spec leaves in force. */
  revision: Revision | undefined;
  current: RevisionRef | undefined;
  /** The newest revision that every node took, and nobody rolled back from. */
  lastGood: RevisionRef | undefined;
  /** Names the revision, or the deletion. */
  series: string;
  /** Names one attempt at it. A retry, or new times for a trial, makes another. */
  id: string;
  startedAt: number;
  /** Of the spec, or else of what it refers to. */
  faults: Fault[];
  wanted: WantedValues;
  /** A rollback keeps earlier values on the nodes than those now in the Secrets. */
  holdsValues: boolean;
  /** The spec is valid, and it or its values have yet to be stored. */
  needsRevision: boolean;
  isDeleting: boolean;
  /** It deletes itself, with nobody there to confirm the way back. */
  isTemporary: boolean;
  /** Every node has had this revision. */
  isGood: boolean;
  /** Nodes that were down without its doing do not hold it up. */
  isRepair: boolean;
  /** It leads to something that nodes have run with. */
  isProven: boolean;
  /** It is under way to the revision that `rollback` goes to. */
  isRollback: boolean;
  /** It returns to an older spec after a finished rollout, and no command has asked for that. */
  isRevert: boolean;
  /** It is a rollback that is unfinished only for nodes that are held, or wait for their pods. */
  isParked: boolean;
  /** What a plan of this very change showed. */
  confirmation: Confirmation | undefined;
  gateReading: GateReading | undefined;
}

const EMPTY_SPEC = {};

export function rolloutOf(profile: ProfileObject, fleet: Fleet): Rollout {
  const { metadata, spec = EMPTY_SPEC, status }: ProfileObject = profile;
  const history = historyOf(profile, fleet);
  const revision = history.at(-1);
  const lastGood = trustedRevisions(profile, history).at(-1);
  const isDeleting = metadata.deletionTimestamp !== undefined;
  const specFaults = isDeleting ? [] : faultsOf(profile, history, fleet);
  const wanted = isDeleting || specFaults.length > 0 ? NO_VALUES : wantedValues(profile, history, fleet.sources);
  const faults = [...specFaults, ...wanted.faults, ...(isDeleting ? [] : topologyFaults(spec, fleet))];
  const isStored = revision !== undefined && specHash(revision.data.spec) === specHash(spec) && wanted.areStored;
  const isGood = !isDeleting && revision !== undefined && status?.goodRevisions?.includes(revision.revision) === true;

  const settings = settingsOf(profile.spec?.rollout);
  const series = `${metadata.name}/${metadata.uid.slice(0, 8)}/${isDeleting ? 'deleted' : (revision?.revision ?? 0)}/`;
  const attempt = [metadata.annotations?.[RETRY_ANNOTATION] ?? '', settings.stableForMs, settings.verifyTimeoutMs];
  if (settings.skipsTestPod) attempt.push('Skip');
  if (profile.spec?.rollout?.rebootTimeout !== undefined) attempt.push(settings.rebootTimeoutMs);
  const repair = revision?.metadata.annotations?.[REPAIR_ANNOTATION];
  const goesBack = repair === 'rollback' || AUTHORSHIP.rollbackTo in (revision?.metadata.annotations ?? {});
  return {
    name: metadata.name,
    profile,
    settings,
    revision,
    current: revision && revisionRefOf(revision),
    lastGood: lastGood && revisionRefOf(lastGood),
    series,
    id: series + attempt.join('/'),
    startedAt: parseTime(metadata.deletionTimestamp ?? revision?.metadata.creationTimestamp),
    faults,
    wanted,
    holdsValues: !isDeleting && isStored && isHolding(profile, revision),
    needsRevision: !isDeleting && !isStored && faults.length === 0,
    isDeleting,
    isTemporary: metadata.annotations?.[EXPIRY_ANNOTATION] !== undefined,
    isGood,
    isRepair: isDeleting || (repair !== undefined && !isGood),
    isProven: isDeleting || isGood || repair === 'rollback',
    isRollback:
      !isGood &&
      lastGood !== undefined &&
      revisionHash(lastGood.data) === revisionHash({ spec, values: wanted.values }),
    isRevert: repair === 'rollback' && revertsFinishedRollout(profile, history),
    isParked: !isDeleting && !isGood && isStored && goesBack && isParked(history, fleet),
    confirmation: confirmationOf(profile, revision?.revision ?? 0),
    gateReading: gateReadingOf(profile, fleet),
  };
}

/** One of an earlier spec may be of other gates. */
function gateReadingOf({ metadata, status }: ProfileObject, { gateReadings }: Fleet): GateReading | undefined {
  const reading = gateReadings?.get(metadata.uid) ?? (status?.gates && readingInStatus(status.gates));
  return reading?.generation === (metadata.generation ?? 0) ? reading : undefined;
}

/** A spec that was once stored is spared the rules on files and units, so that a new rule blocks no repair or rollback. */
function faultsOf(profile: ProfileObject, history: readonly Revision[], fleet: Fleet): Diagnostic[] {
  const { metadata, spec = EMPTY_SPEC }: ProfileObject = profile;
  const faults = storedFaults(metadata.name, spec, versionsSelectedBy(profile, fleet));
  const wasStored = history.some(({ data }) => specHash(data.spec) === specHash(spec));
  return faults.length > 0 || wasStored ? faults : storedContentErrors(metadata.name, spec);
}

function topologyFaults(spec: ProfileSpec, { nodes }: Fleet): Fault[] {
  const fault = unknownTopologyKey(spec, nodes.values());
  return fault ? [{ path: 'spec.rollout.topologyKey', ...fault }] : [];
}

export function selects({ revision, isDeleting }: Rollout, node: NodeView): boolean {
  return revision !== undefined && !isDeleting && selectsNode(revision.data.spec.nodeSelector ?? {}, node.labels);
}

function versionsSelectedBy({ spec }: ProfileObject, { nodes }: Fleet): number[] {
  const versions = new Set<number>();
  for (const { kubeletVersion, labels } of nodes.values()) {
    if (kubeletVersion === undefined || versions.has(kubeletVersion)) continue;
    if (selectsNode(spec?.nodeSelector ?? {}, labels)) versions.add(kubeletVersion);
  }
  return [...versions].sort((a, b) => a - b);
}

/** Those for which a node that has `had` is to get something else. */
export function changedRollouts(
  rollouts: readonly Rollout[],
  had: readonly RevisionRef[],
  wanted: readonly RevisionRef[],
): Rollout[] {
  const contentIn = (revisionRefs: readonly RevisionRef[], name: string): string | undefined =>
    revisionRefs.find((revisionRef) => revisionRef.name === name)?.content;
  return rollouts.filter(({ name }) => contentIn(had, name) !== contentIn(wanted, name));
}
