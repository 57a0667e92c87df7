// Gardener's control-plane ensurer: which object gets which edit.
import { editsToPut } from '../formats/edit.ts';
import type { Provider } from '../profile/provider.ts';
import { getAt, isObject, own, textIn, type Json } from '../values/json.ts';
import { putByName, type Mutation, type Subject } from './mutation.ts';
import { ensureSidecar, MANAGER } from './sidecar.ts';
import { ensureSystemConfig } from './system-config.ts';

export const SYSTEM_CONFIG = 'extensions.gardener.cloud/OperatingSystemConfig';
const AUTOSCALER = 'autoscaling.k8s.io/VerticalPodAutoscaler';
const DEPLOYMENT = 'apps/Deployment';
export const ENSURED_TYPES = [DEPLOYMENT, AUTOSCALER, SYSTEM_CONFIG];

type Hook = (subject: Subject, provider: Provider) => Mutation;

const NAMED_HOOKS: Readonly<Record<string, Readonly<Record<string, Hook>>>> = {
  [DEPLOYMENT]: { [MANAGER]: ensureSidecar, 'kube-apiserver': ensureEgressLabels },
  [AUTOSCALER]: { [`${MANAGER}-vpa`]: ensureScalingPolicy },
};

/** Apart from OperatingSystemConfigs, only objects with these names are ever changed. */
export const ENSURED_NAMES = Object.values(NAMED_HOOKS).flatMap((hooks) => Object.keys(hooks));

export function ensureControlPlane(subject: Subject, provider: Provider): Mutation {
  const { object, type } = subject;
  const name = getAt(object.value, ['metadata', 'name']);
  const named = typeof name === 'string' ? own(own(NAMED_HOOKS, type) ?? {}, name) : undefined;
  const hook = type === SYSTEM_CONFIG ? ensureSystemConfig : named;
  return hook && !isLeaving(object.value) ? hook(subject, provider) : { edits: [], diagnostics: [] };
}

/** Whether the edit depends on the Shoot, which the namespace's Cluster object holds. */
export function needsCluster(type: string, object: Json, { spec }: Provider): boolean {
  if (isLeaving(object)) return false;
  if (type === SYSTEM_CONFIG) return getAt(object, ['spec', 'purpose']) === 'reconcile';
  return type === DEPLOYMENT && textIn(object, ['metadata', 'name']) === MANAGER && spec.sidecar !== undefined;
}

export function isLeaving(object: Json): boolean {
  return Boolean(getAt(object, ['metadata', 'deletionTimestamp']));
}

function ensureScalingPolicy({ object }: Subject, { name, spec: { sidecar } }: Provider): Mutation {
  if (!sidecar) return { edits: [], diagnostics: [] };
  const { minAllowed, maxAllowed } = sidecar;
  const limits = { ...(minAllowed && { minAllowed }), ...(maxAllowed && { maxAllowed }) };
  const policy = { containerName: `${MANAGER}-${name}`, controlledValues: 'RequestsOnly', ...limits };
  const path = ['spec', 'resourcePolicy', 'containerPolicies'];
  return { edits: putByName(object.value, path, 'containerName', policy), diagnostics: [] };
}

function ensureEgressLabels({ object }: Subject, { spec: { apiServerEgress = [] } }: Provider): Mutation {
  if (apiServerEgress.length === 0) return { edits: [], diagnostics: [] };
  const path = ['spec', 'template', 'metadata', 'labels'];
  const old = getAt(object.value, path);
  const labels = isObject(old) ? { ...old } : {};
  for (const { service, port } of apiServerEgress) {
    labels[`networking.resources.gardener.cloud/to-${service}-tcp-${port}`] = 'allowed';
  }
  return { edits: editsToPut(object.value, path, labels), diagnostics: [] };
}
