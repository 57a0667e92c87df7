// The cluster's objects, with only the fields that a rollout reads.
import type { ProfileSpec } from '../profile/schema.ts';
import type { Sources } from '../profile/sources.ts';
import type { Labels } from '../k8s/selector.ts';
import type { Taint } from '../k8s/taint.ts';
import { parseTime } from '../values/time.ts';
import { parseVersion, type Minor } from '../values/version.ts';
import { isRemovalTaint, scalingAnnotations } from './marks/autoscalers.ts';
import type { GateReading } from './gates/reading.ts';
import { extendedResourcesOf } from './marks/misspelt-taints.ts';
import { CORDON_ANNOTATION, NODE_HOLD_ANNOTATION, TAINTS_ANNOTATION } from './names.ts';
import type { StateSpec, StateStatus } from './node-state.ts';
import { ownedMarksIn, type OwnedMarks } from './marks/owned-marks.ts';
import { reasonText } from './reason-text.ts';
import type { ProfileStatus } from './status/status-schema.ts';

export interface Metadata {
  name: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generation?: number;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: { uid: string }[];
}

export interface ProfileObject {
  metadata: Metadata;
  /** Only the CRD has checked it. */
  spec?: ProfileSpec;
  status?: ProfileStatus;
}

/** Where a revision keeps what it took from Secrets and ConfigMaps. */
export interface RevisionValues {
  /** The copy. Revisions with the same values share one. */
  secret: string;
  /** After a rollback: the copy of the values that it set aside. Empty if those could not be read. */
  insteadOf?: string;
}

/** A NodeProfileRevision. It is never edited: a rollback makes a new one. */
export interface Revision {
  metadata: Metadata;
  revision: number;
  data: {
    apiVersion: string;
    kind: string;
    metadata: { name: string; uid: string };
    spec: ProfileSpec;
    values?: RevisionValues;
  };
}

export interface NodeState {
  metadata: Metadata;
  spec: StateSpec;
  status?: StateStatus;
}

export interface NodeObject {
  metadata: Metadata;
  spec?: { unschedulable?: boolean; taints?: Taint[] };
  status?: {
    capacity?: Record<string, string>;
    allocatable?: Record<string, string>;
    conditions?: { type: string; status: string; lastTransitionTime?: string; message?: string }[];
    nodeInfo?: Partial<Record<string, string>>;
  };
}

/** A node in a few hundred bytes, since the controller holds every one. Times are in milliseconds. */
export interface NodeView {
  metadata: Pick<Metadata, 'name' | 'uid' | 'resourceVersion'>;
  createdAt: number;
  labels: Labels;
  kubeletVersion: Minor | undefined;
  bootID: string | undefined;
  isReady: boolean;
  /** Its kubelet reports, but has no network plugin. */
  lacksNetwork: boolean;
  readySince: number;
  /** Each pressure condition that holds, and since when. */
  pressures: { type: string; since: number }[];
  /** The status of each condition, by its type. */
  conditions: Labels;
  isCordoned: boolean;
  hasOurCordon: boolean;
  /** Why it is to stay as it is. A hold with no reason is empty. */
  hold?: string;
  taints: Taint[];
  /** The keys of `dedicatedTo` whose taints we added. */
  ourTaints: string[];
  owned: OwnedMarks;
  /** The names of its extended resources. */
  resources: readonly string[];
  scalingAnnotations: Labels;
  /** An autoscaler has begun to remove it. */
  isLeaving: boolean;
  /** Tells a machine that registers again from a new one with the same name. */
  machine: string;
}

/** A Node that has been deleted, as it was last seen. */
export interface Departure {
  node: NodeView;
  state: NodeState;
  at: number;
}

/** Everything that a decision rests on, by name. */
export interface Fleet {
  profiles: ReadonlyMap<string, ProfileObject>;
  revisions: ReadonlyMap<string, Revision>;
  nodes: ReadonlyMap<string, NodeView>;
  states: ReadonlyMap<string, NodeState>;
  /** Absent for whoever may not list Secrets, or has no need to. */
  sources?: Sources | undefined;
  /** Only the controller sees these, and it notes them in the profiles' status. */
  departures?: readonly Departure[];
  /** By the profile's uid. Only the controller has these, and it notes what fails in the profiles' status. */
  gateReadings?: ReadonlyMap<string, GateReading>;
}

/** The reason that containerd and CRI-O give, which the kubelet puts only into the Ready condition's message. */
const NO_NETWORK = 'NetworkPluginNotReady';
const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

export function viewOf({ metadata, spec = {}, status = {} }: NodeObject): NodeView {
  const { name, uid, resourceVersion, labels = {}, annotations = {} } = metadata;
  const holding = (status.conditions ?? [])
    .filter((condition) => condition.status === 'True')
    .map(({ type, lastTransitionTime }) => ({ type, since: parseTime(lastTransitionTime) }));
  const ready = holding.find(({ type }) => type === 'Ready');
  return {
    metadata: { name, uid, resourceVersion },
    createdAt: parseTime(metadata.creationTimestamp),
    labels,
    kubeletVersion: parseVersion(status.nodeInfo?.kubeletVersion ?? ''),
    bootID: status.nodeInfo?.bootID,
    isReady: ready !== undefined,
    lacksNetwork: (status.conditions ?? []).some(
      ({ type, status: holds, message = '' }) => type === 'Ready' && holds === 'False' && message.includes(NO_NETWORK),
    ),
    readySince: ready?.since ?? 0,
    pressures: holding.filter(({ type }) => PRESSURES.includes(type)),
    conditions: Object.fromEntries((status.conditions ?? []).map((each) => [each.type, each.status])),
    isCordoned: spec.unschedulable === true,
    hasOurCordon: CORDON_ANNOTATION in annotations,
    ...(NODE_HOLD_ANNOTATION in annotations && { hold: reasonText(annotations[NODE_HOLD_ANNOTATION] ?? '') }),
    taints: spec.taints ?? [],
    ourTaints: annotations[TAINTS_ANNOTATION]?.split(',') ?? [],
    owned: ownedMarksIn(annotations),
    resources: extendedResourcesOf(status.capacity),
    scalingAnnotations: scalingAnnotations(annotations),
    isLeaving: metadata.deletionTimestamp !== undefined || (spec.taints ?? []).some(isRemovalTaint),
    machine: [status.nodeInfo?.machineID, status.nodeInfo?.systemUUID].join('/'),
  };
}
