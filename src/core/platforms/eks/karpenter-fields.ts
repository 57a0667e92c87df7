// What Karpenter 1.14 knows of the kubelet's and Bottlerocket's settings.
import type { Path } from '../../values/json.ts';
import { EVICTION_SIGNALS, RESERVED_RESOURCES, textMap } from './eks-nodes.ts';
import type { FieldTable } from '../pool-fields.ts';

/** `spec.kubelet`, with the limits of the CRD. */
export const KUBELET_FIELDS: FieldTable = {
  clusterDNS: { to: 'clusterDNS', type: 'list' },
  cpuCFSQuota: { to: 'cpuCFSQuota', type: 'boolean' },
  evictionHard: textMap('evictionHard', EVICTION_SIGNALS),
  evictionMaxPodGracePeriod: { to: 'evictionMaxPodGracePeriod', type: 'integer' },
  evictionSoft: textMap('evictionSoft', EVICTION_SIGNALS),
  evictionSoftGracePeriod: textMap('evictionSoftGracePeriod', EVICTION_SIGNALS),
  imageGCHighThresholdPercent: { to: 'imageGCHighThresholdPercent', type: 'integer', min: 0, max: 100 },
  imageGCLowThresholdPercent: { to: 'imageGCLowThresholdPercent', type: 'integer', min: 0, max: 100 },
  kubeReserved: textMap('kubeReserved', RESERVED_RESOURCES),
  maxPods: { to: 'maxPods', type: 'integer', min: 0 },
  podsPerCore: { to: 'podsPerCore', type: 'integer', min: 0 },
  systemReserved: textMap('systemReserved', RESERVED_RESOURCES),
};

/** The fields from which Karpenter predicts what a node can hold, beside `maxPods`. */
export const SCHEDULED_BY: Path[] = [
  ['podsPerCore'],
  ['evictionHard', 'memory.available'],
  ['evictionHard', 'nodefs.available'],
  ...['kubeReserved', 'systemReserved'].flatMap((field) =>
    ['cpu', 'memory', 'ephemeral-storage'].map((resource) => [field, resource]),
  ),
];

/** Bottlerocket's settings that Karpenter does not pass on. */
export const DROPPED_SETTINGS = [
  'authentication-mode',
  'bootstrap-token',
  'container-runtime-endpoint',
  'hostname-override',
  'image-maximum-gc-age',
  'image-minimum-gc-age',
  'kube-reserved-memory-min',
  'max-parallel-image-pulls',
  'memory-manager-reserved-memory',
  'memory-reservation-policy',
  'memory-swap-behavior',
  'memory-throttling-factor',
  'merge-default-eviction-settings',
  'node-ip',
  'pod-infra-container-image',
  'provider-id',
  'reserved-cpus',
  'server-certificate',
  'server-key',
  'standalone-mode',
  'static-pods-enabled',
];

/** Bottlerocket takes these in two forms, and Karpenter only as text. */
export const TEXT_SETTINGS = ['cluster-dns-ip', 'image-gc-high-threshold-percent', 'image-gc-low-threshold-percent'];

/** The NodePool's CRD refuses labels of its own in these domains. */
export const RESTRICTED_LABEL = /^[^/]*karpenter\.(sh|k8s\.aws)(\/|$)/;
