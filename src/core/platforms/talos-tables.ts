// What Talos sets, allows and forbids on a node.
import type { JsonObject } from '../values/json.ts';
import type { FieldTable } from './pool-fields.ts';

export const FORBIDDEN_FIELDS = [
  'apiVersion',
  'kind',
  'authentication',
  'authorization',
  'cgroupRoot',
  'kubeletCgroups',
  'systemCgroups',
  'port',
  'protectKernelDefaults',
  'resolvConf',
  'rotateCertificates',
  'staticPodPath',
  'seccompDefault',
];

export const FORBIDDEN_FLAGS = [
  'config',
  'kubeconfig',
  'bootstrap-kubeconfig',
  'cert-dir',
  'container-runtime',
  'container-runtime-endpoint',
];

/** Each holds unless the user sets the field. The memory is a worker's, and differs between releases. */
export const DEFAULTS: JsonObject = {
  failSwapOn: false,
  serializeImagePulls: false,
  logging: { format: 'json' },
  shutdownGracePeriod: '30s',
  shutdownGracePeriodCriticalPods: '10s',
  systemReserved: { cpu: '50m', memory: '384Mi', pid: '100', 'ephemeral-storage': '256Mi' },
  tlsMinVersion: 'VersionTLS13',
};

/** These replace the user's values. */
export const FIXED: JsonObject = {
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  rotateCertificates: true,
  cgroupRoot: '/',
  systemCgroups: '/system',
  kubeletCgroups: '/podruntime/kubelet',
};

export const CONTAINERD_PART = '/etc/cri/conf.d/20-customization.part';
export const MAY_CREATE = /^\/*var\/|^\/etc\/kubernetes\/manifests\/[^/]+$/;

const KUBELET_SHARED: FieldTable = {
  image: { type: 'string' },
  clusterDNS: { type: 'list' },
  extraArgs: { type: 'map' },
  defaultRuntimeSeccompProfileEnabled: { type: 'boolean' },
};

export const KUBELET: FieldTable = {
  ...KUBELET_SHARED,
  extraConfig: { type: 'map' },
  extraMounts: { type: 'list' },
  credentialProviderConfig: { type: 'map' },
  nodeIP: { type: 'map' },
  registerWithFQDN: { type: 'boolean' },
  skipNodeRegistration: { type: 'boolean' },
  disableManifestsDirectory: { type: 'boolean' },
};

export const KUBELET_DOCUMENT: FieldTable = { ...KUBELET_SHARED, apiVersion: {}, kind: {}, config: { type: 'map' } };

const NOT_OURS =
  'type token ca acceptedCAs certSANs controlPlane pods network disks install env time systemDiskEncryption features udev logging seccompProfiles baseRuntimeSpecOverrides nodeAnnotations';

export const MACHINE: FieldTable = {
  ...Object.fromEntries(NOT_OURS.split(' ').map((name) => [name, {}])),
  kubelet: { type: 'map' },
  sysctls: { type: 'map' },
  sysfs: { type: 'map' },
  kernel: { fields: { modules: { type: 'list' } } },
  files: { type: 'list' },
  registries: { fields: { mirrors: { type: 'map' }, config: { type: 'map' } } },
  nodeLabels: { type: 'map' },
  nodeTaints: { type: 'map' },
};

export const FILE: FieldTable = { path: { type: 'string' }, content: {}, permissions: { type: 'integer' }, op: {} };
export const MODULE: FieldTable = { name: { type: 'string' }, parameters: { type: 'list' }, apiVersion: {}, kind: {} };
export const MIRROR: FieldTable = {
  endpoints: { type: 'list' },
  overridePath: { type: 'boolean' },
  skipFallback: { type: 'boolean' },
};

/** Parts of `machine` that configure the node, but have no place in a profile. */
export const UNCONVERTED = [
  'sysfs',
  'kubelet.extraMounts',
  'kubelet.credentialProviderConfig',
  'kubelet.nodeIP',
  'kubelet.registerWithFQDN',
  'kubelet.skipNodeRegistration',
  'env',
  'pods',
  'udev',
  'seccompProfiles',
  'baseRuntimeSpecOverrides',
  'nodeLabels',
  'nodeTaints',
];
