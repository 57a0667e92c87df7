// The labels by which OpenShift's objects name a MachineConfigPool.
import type { Labels } from '../../k8s/selector.ts';
import { getAt, isObject, sameJson, textIn, type Json, type JsonObject } from '../../values/json.ts';

export const ROLE_LABEL = 'machineconfiguration.openshift.io/role';
export const NODE_ROLE = 'node-role.kubernetes.io/';
/** How the names of rendered objects start. */
export const OWN_PREFIX = 'nodetailor-';

const BUILT_IN_POOLS = ['worker', 'master'];

/** The installer's two pools lack the role label, and have one of their own. */
export function builtInPoolLabels(role: string | undefined): Labels | undefined {
  if (role === undefined || !BUILT_IN_POOLS.includes(role)) return undefined;
  return { [`pools.operator.machineconfiguration.openshift.io/${role}`]: '' };
}

const LABELS_AT = {
  machineConfigLabel: ['metadata', 'labels'],
  machineConfigPoolSelector: ['spec', 'machineConfigPoolSelector', 'matchLabels'],
};

/** The part of `spec.openshift` that a MachineConfig or KubeletConfig was rendered from, if it is one of ours. */
export function poolOfRendered(object: Json, field: keyof typeof LABELS_AT): JsonObject | undefined {
  const labels = getAt(object, LABELS_AT[field]);
  const isOurs = textIn(object, ['metadata', 'name']).replace(/^50-/, '').startsWith(OWN_PREFIX);
  if (!isOurs || !isObject(labels)) return undefined;
  // A MachineConfig's other labels, such as a GitOps tool's, choose no pool.
  const isRoleEnough = field === 'machineConfigLabel' || Object.keys(labels).length === 1;
  const builtIn = BUILT_IN_POOLS.find((name) => sameJson(labels, builtInPoolLabels(name)));
  const role = builtIn ?? (isRoleEnough ? labels[ROLE_LABEL] : undefined);
  return role === undefined ? { [field]: labels } : { role };
}
