// What a PerformanceProfile leaves to other objects of its cluster.
import type { Located } from '../../formats/located.ts';
import { asObject, getAt, isObject, own, type Json, type JsonObject } from '../../values/json.ts';
import type { DocumentReader } from '../reader.ts';

const CLUSTER_KINDS = ['MachineConfigPool', 'ContainerRuntimeConfig', 'Infrastructure'];

export const openShiftClusterReader: DocumentReader = {
  recognise: ({ group, kind }) => group.endsWith('.openshift.io') && CLUSTER_KINDS.includes(kind),
  read: (document) => [{ kind: 'openshift-object', document }],
};

interface ClusterSettings {
  poolLabels: JsonObject | undefined;
  defaultRuntime: Json | undefined;
  isPartitioned: boolean;
}

export function clusterSettings(objects: readonly Located[], nodeLabels: JsonObject): ClusterSettings {
  const ofKind = (kind: string): Json[] =>
    objects.map(({ value }) => value).filter((value) => getAt(value, ['kind']) === kind);
  const pool = ofKind('MachineConfigPool').find((candidate) =>
    selects(getAt(candidate, ['spec', 'nodeSelector']), nodeLabels),
  );
  const labels = getAt(pool, ['metadata', 'labels']);
  const poolLabels = isObject(labels) && Object.keys(labels).length > 0 ? labels : undefined;
  const runtimeConfig = ofKind('ContainerRuntimeConfig').find((candidate) =>
    selects(getAt(candidate, ['spec', 'machineConfigPoolSelector']), poolLabels ?? {}),
  );
  return {
    poolLabels,
    defaultRuntime: getAt(runtimeConfig, ['spec', 'containerRuntimeConfig', 'defaultRuntime']),
    isPartitioned: ofKind('Infrastructure').some((value) => getAt(value, ['status', 'cpuPartitioning']) === 'AllNodes'),
  };
}

function selects(selector: Json | undefined, labels: JsonObject): boolean {
  const wanted = getAt(selector, ['matchLabels']);
  const entries = Object.entries(asObject(wanted));
  return entries.length > 0 && entries.every(([key, value]) => own(labels, key) === value);
}
