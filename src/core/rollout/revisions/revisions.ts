// A profile's history, and the profiles that a node's revisions stand for.
import { locateInCluster } from '../../formats/located.ts';
import { API_VERSION, NAMESPACE } from '../../k8s/kinds.ts';
import type { Labels } from '../../k8s/selector.ts';
import { flagKeyIn, LABELS_FLAG, withoutLabelsFlag } from '../../profile/node-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { compareText, sortKeys, type Json } from '../../values/json.ts';
import { KEEPS_LABELS_ANNOTATION, REPAIR_ANNOTATION } from '../names.ts';
import type { Configuration, RevisionRef } from '../node-state.ts';
import type { Fleet, ProfileObject, Revision, RevisionValues } from '../objects.ts';
import { conditionOf } from '../status/status-schema.ts';

/** A kind of our own, since the `view` role reads ControllerRevisions. */
export const REVISION_TYPE = { apiVersion: API_VERSION, kind: 'NodeProfileRevision' } as const;
export const HISTORY_LIMIT = 10;
const LONGEST_STEM = 200;
/** The reasons for being Degraded that say that a node came to harm. */
const FAILURES = ['Halted', 'Failed', 'CanaryUnwell'];

/** 64-bit FNV-1a. It tells versions apart and guards nothing: whoever writes a profile is root on the nodes. */
function digest(value: object): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(JSON.stringify(sortKeys(value as Json)))) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  }
  return hash.toString(16).padStart(16, '0');
}

function hashedOnce(partOf: (spec: ProfileSpec) => object): (spec: ProfileSpec) => string {
  const known = new WeakMap<ProfileSpec, string>();
  return (spec) => {
    const hash = known.get(spec) ?? digest(partOf(spec));
    known.set(spec, hash);
    return hash;
  };
}

/** Pausing a rollout, or slowing it down, makes no new revision. */
function withoutRollout({ rollout: _rollout, ...spec }: ProfileSpec): ProfileSpec {
  return spec;
}

function landingPart(spec: ProfileSpec): ProfileSpec {
  const { nodeSelector: _selector, machine: _machine, bootstrap: _boot, openshift: _openshift, ...rest } = spec;
  return withoutRollout(rest);
}

export const specHash = hashedOnce(withoutRollout);
const contentHash = hashedOnce(landingPart);

/** Values count by the name of their copy, from which nothing about them can be learnt. */
function withValuesOf(hash: string, values: RevisionValues | undefined): string {
  return values ? digest([hash, values.secret]) : hash;
}

/** Equal for two revisions with the same spec and the same values. */
export function revisionHash({ spec, values }: { spec: ProfileSpec; values?: RevisionValues | undefined }): string {
  return withValuesOf(specHash(spec), values);
}

/** Oldest first. */
export function historyOf({ metadata }: ProfileObject, { revisions }: Pick<Fleet, 'revisions'>): Revision[] {
  return [...revisions.values()]
    .filter(({ data }) => data.metadata.uid === metadata.uid)
    .sort((a, b) => a.revision - b.revision);
}

export function nextNumber({ status }: ProfileObject, history: readonly Revision[]): number {
  return Math.max(history.at(-1)?.revision ?? 0, status?.revision ?? 0) + 1;
}

/** The revision to create for a profile's present spec. */
export function nextRevision(
  profile: ProfileObject,
  history: readonly Revision[],
  values?: RevisionValues,
  authorship: Labels = {},
): object {
  const { metadata, spec = {}, status } = profile;
  const revision = nextNumber(profile, history);
  const goesBack = history.some(
    (old) => status?.goodRevisions?.includes(old.revision) && revisionHash(old.data) === revisionHash({ spec, values }),
  );
  const hasFailed = status?.halt !== undefined || FAILURES.includes(conditionOf(status, 'Degraded')?.reason ?? '');
  const stem = metadata.name.slice(0, LONGEST_STEM).replace(/[.-]+$/, '');
  return {
    ...REVISION_TYPE,
    metadata: {
      name: `${stem}-${metadata.uid.slice(0, 8)}-${revision}`,
      namespace: NAMESPACE,
      annotations: {
        ...authorship,
        ...(flagKeyIn(spec, LABELS_FLAG) !== undefined && { [KEEPS_LABELS_ANNOTATION]: 'true' }),
        ...((goesBack || hasFailed) && { [REPAIR_ANNOTATION]: goesBack ? 'rollback' : 'correction' }),
      },
    },
    revision,
    data: {
      apiVersion: API_VERSION,
      kind: 'NodeProfile',
      metadata: { name: metadata.name, uid: metadata.uid },
      spec: withoutRollout(spec),
      ...(values && { values }),
    },
  };
}

/** Those that no node refers to, and that are neither among a profile's newest nor among its last two good ones. */
export function obsoleteRevisions(fleet: Fleet): Revision[] {
  const needed = new Set<string>();
  for (const { spec, status } of fleet.states.values()) {
    for (const { revision } of [...spec.desired.profiles, ...(status?.applied?.profiles ?? [])]) needed.add(revision);
  }
  for (const profile of fleet.profiles.values()) {
    const history = historyOf(profile, fleet);
    const good = history.filter(({ revision }) => profile.status?.goodRevisions?.includes(revision));
    for (const { metadata } of [...history.slice(-HISTORY_LIMIT), ...good.slice(-2)]) needed.add(metadata.name);
  }
  return [...fleet.revisions.values()].filter(({ metadata }) => !needed.has(metadata.name));
}

function keepsFlagLabels({ metadata }: Revision): boolean {
  return metadata.annotations?.[KEEPS_LABELS_ANNOTATION] !== undefined;
}

/** What a revision asks of a running node. Whoever applied node-labels with 0.1.0 saw no plan that labelled one. */
export function specInForce(revision: Revision): ProfileSpec {
  return keepsFlagLabels(revision) ? revision.data.spec : withoutLabelsFlag(revision.data.spec);
}

/** The specs in force, by the revision's name. */
export function specsIn(revisions: Fleet['revisions']): (name: string) => ProfileSpec | undefined {
  return (name) => {
    const revision = revisions.get(name);
    return revision && specInForce(revision);
  };
}

export function revisionRefOf(revision: Revision): RevisionRef {
  const { metadata, data } = revision;
  const ofSpec = contentHash(data.spec);
  // The same spec does more than it did in a revision of 0.1.0, so its nodes have to take a turn.
  const content = keepsFlagLabels(revision) ? digest([ofSpec, LABELS_FLAG]) : ofSpec;
  return {
    name: data.metadata.name,
    revision: metadata.name,
    content: withValuesOf(content, data.values),
  };
}

/** The hash covers only what lands on a node, so a new selector or `rollout` changes no node that stays selected. */
export function configurationOf(revisionRefs: readonly RevisionRef[]): Configuration {
  const profiles = revisionRefs.toSorted((a, b) => compareText(a.name, b.name));
  const hashed = profiles.map(({ name, content, kept = false, keptOrder }) =>
    keptOrder ? [name, content, kept, keptOrder] : [name, content, kept],
  );
  return { hash: digest(hashed), profiles };
}

/** A kept profile loses its ties with live ones and with those kept after it, and so conflicts with neither. */
export function profileOf(
  { name, kept, keptOrder = 0 }: Pick<RevisionRef, 'name' | 'kept' | 'keptOrder'>,
  spec: ProfileSpec,
): Profile {
  // Priorities are whole numbers, so a fraction changes nothing but ties.
  const ranked = kept ? { ...spec, priority: (spec.priority ?? 0) - 1 / (2 + keptOrder) } : spec;
  return { name, spec: locateInCluster(name, ranked, ['spec']) };
}
