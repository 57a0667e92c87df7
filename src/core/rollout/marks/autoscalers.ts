// The annotations and taints by which a node is kept from Karpenter and the cluster autoscaler, or is claimed by them.
import type { Labels } from '../../k8s/selector.ts';
import type { Taint } from '../../k8s/taint.ts';
import { asObject, parseJson, type JsonObject } from '../../values/json.ts';
import { PROTECTION_ANNOTATION } from '../names.ts';

const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
/** Neither autoscaler heeds a cordon. Each leaves a node alone while its annotation is exactly "true". */
const PROTECTIONS = ['karpenter.sh/do-not-disrupt', SCALE_DOWN_DISABLED];
/** AKS sets this and `SCALE_DOWN_DISABLED` while it upgrades a node. */
const AKS_REASON = 'kubernetes.azure.com/azure-cluster-autoscaler-scale-down-disabled-reason';
const KEYS = [...PROTECTIONS, AKS_REASON, PROTECTION_ANNOTATION];
const REMOVAL_TAINTS = ['karpenter.sh/disrupted', 'ToBeDeletedByClusterAutoscaler'];

/** Those of a node's annotations that the functions below read. */
export function scalingAnnotations(annotations: Labels): Labels {
  return Object.fromEntries(KEYS.filter((key) => key in annotations).map((key) => [key, annotations[key]!]));
}

export function isRemovalTaint({ key }: Taint): boolean {
  return REMOVAL_TAINTS.includes(key);
}

function replacedValues(annotations: Labels): JsonObject {
  const noted = parseJson(annotations[PROTECTION_ANNOTATION] ?? '');
  return asObject(noted);
}

/** The annotations to merge so that no autoscaler removes the node. One that is already set does not become ours. */
export function protection(annotations: Labels): JsonObject {
  const missing = PROTECTIONS.filter((key) => annotations[key] !== 'true');
  if (missing.length === 0) return {};
  const replaced = replacedValues(annotations);
  const patch: JsonObject = {};
  for (const key of missing) {
    replaced[key] = annotations[key] ?? null;
    patch[key] = 'true';
  }
  return { ...patch, [PROTECTION_ANNOTATION]: JSON.stringify(replaced) };
}

/** The annotations to merge to take ours away. One that somebody else has since changed or claimed stays. */
export function endOfProtection(annotations: Labels): JsonObject {
  if (!(PROTECTION_ANNOTATION in annotations)) return {};
  const replaced = replacedValues(annotations);
  const patch: JsonObject = { [PROTECTION_ANNOTATION]: null };
  for (const key of PROTECTIONS) {
    const isClaimed = key === SCALE_DOWN_DISABLED && AKS_REASON in annotations;
    if (!(key in replaced) || annotations[key] !== 'true' || isClaimed) continue;
    patch[key] = typeof replaced[key] === 'string' ? replaced[key] : null;
  }
  return patch;
}
