// The note that a pressure test keeps on each of its nodes, so that its cordon can be undone by whoever comes next.
import { CORDON_ANNOTATION } from '../rollout/names.ts';
import type { NodeObject } from '../rollout/objects.ts';
import { API_GROUP } from '../k8s/kinds.ts';
import { getAt, isObject, parseJson, type JsonObject } from '../values/json.ts';

/** On a node, the claim as JSON. */
export const CLAIM_ANNOTATION = `${API_GROUP}/pressure-test`;
/** On a test's namespace: the run that it belongs to. */
export const RUN_LABEL = `${API_GROUP}/pressure-run`;

const CLAIM_VERSION = 1;
/** The API server takes it from the client's user agent. */
const FIELD_MANAGER = 'nodetailor';

export interface Claim {
  run: string;
  /** False if the node was cordoned already. */
  ownsCordon: boolean;
  /** Counts up while the run is alive. A time would need clocks that agree. */
  heartbeat: number;
}

export function experimentName(run: string): string {
  return `pressure-${run}`;
}

export function claimOf({ metadata }: NodeObject): Claim | undefined {
  const value = parseJson(metadata.annotations?.[CLAIM_ANNOTATION] ?? '');
  if (!isObject(value) || value.version !== CLAIM_VERSION) return undefined;
  const { run, ownsCordon, heartbeat } = value;
  if (typeof run !== 'string' || !/^[\da-f]{8}$/.test(run)) return undefined;
  return { run, ownsCordon: ownsCordon === true, heartbeat: Number(heartbeat) || 0 };
}

/** Why no test can have the node just now. */
export function whyTaken({ metadata: { annotations = {} } }: NodeObject): string | undefined {
  if (CLAIM_ANNOTATION in annotations) return 'is in use by another pressure test';
  return CORDON_ANNOTATION in annotations ? 'is cordoned by a rollout' : undefined;
}

function noting(claim: Claim): JsonObject {
  return { metadata: { annotations: { [CLAIM_ANNOTATION]: JSON.stringify({ version: CLAIM_VERSION, ...claim }) } } };
}

/** The cordon and its note are one write, so there is never one without the other. */
export function claimPatch(node: NodeObject, run: string): JsonObject {
  const ownsCordon = node.spec?.unschedulable !== true;
  return { ...noting({ run, ownsCordon, heartbeat: 0 }), ...(ownsCordon && { spec: { unschedulable: true } }) };
}

export function heartbeatPatch(claim: Claim): JsonObject {
  return noting({ ...claim, heartbeat: claim.heartbeat + 1 });
}

/** `undefined` if the node is not this run's. A rollout that is draining the node inherits the cordon. */
export function releasePatch(node: NodeObject, run: string, isBeingDrained: boolean): JsonObject | undefined {
  const claim = claimOf(node);
  if (claim?.run !== run) return undefined;
  const annotations = { [CLAIM_ANNOTATION]: null };
  if (!claim.ownsCordon || !node.spec?.unschedulable || wasCordonedAnew(node)) return { metadata: { annotations } };
  if (isBeingDrained) return { metadata: { annotations: { ...annotations, [CORDON_ANNOTATION]: 'true' } } };
  return { metadata: { annotations }, spec: { unschedulable: null } };
}

/** Somebody lifted the test's cordon, and the one that is there now is theirs, or a rollout's. */
function wasCordonedAnew({ metadata }: NodeObject): boolean {
  const { managedFields = [] } = metadata as { managedFields?: JsonObject[] };
  const isOthers = (entry: JsonObject): boolean =>
    entry.manager !== FIELD_MANAGER && getAt(entry, ['fieldsV1', 'f:spec', 'f:unschedulable']) !== undefined;
  return CORDON_ANNOTATION in (metadata.annotations ?? {}) || managedFields.some(isOthers);
}
