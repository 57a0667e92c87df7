// What Talos sets, allows and forbids on a node.
import type { JsonObject } from '../../values/json.ts';
import { normaliseSysctl } from '../../values/names.ts';
import type { FieldTable } from '../pool-fields.ts';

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

/** A worker's. Talos drops them all if the user gives any. The memory differs between releases. */
export const SYSTEM_RESERVED = { cpu: '50m', memory: '384Mi', pid: '100', 'ephemeral-storage': '256Mi' };
export const CONTROL_PLANE_RESERVED = { ...SYSTEM_RESERVED, memory: '512Mi' };

export const SHUTDOWN_PERIODS = { shutdownGracePeriod: '30s', shutdownGracePeriodCriticalPods: '10s' };

/** Each holds unless the user sets the field. */
export const DEFAULTS: JsonObject = {
  failSwapOn: false,
  serializeImagePulls: false,
  logging: { format: 'json' },
  ...SHUTDOWN_PERIODS,
  systemReserved: SYSTEM_RESERVED,
  tlsMinVersion: 'VersionTLS13',
};

/** These replace the user's values. */
export const FIXED: JsonObject = {
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  // Talos serves its own static pods, on a port that it picks at each boot.
  staticPodURL: 'http://127.0.0.1',
  protectKernelDefaults: true,
  rotateCertificates: true,
  cgroupRoot: '/',
  systemCgroups: '/system',
  kubeletCgroups: '/podruntime/kubelet',
};

export const CONTAINERD_PART = '/etc/cri/conf.d/20-customization.part';
/** To Talos, a leading "-" removes a kernel argument, and the others configure Talos itself. */
export const OWN_ARGUMENT = /^(-|talos\.|siderolink\.)/;

export const STATIC_POD = /^\/etc\/kubernetes\/manifests\/[^/]+$/;

export function mayCreate(path: string): boolean {
  return /^\/*var\//.test(path) || STATIC_POD.test(path) || path === CONTAINERD_PART;
}

/** The key of `machine.sysfs` that counts the huge pages of one size, on one NUMA node or on all. */
export function pagesKey(kilobytes: number, node: number | undefined): string {
  const owner = node === undefined ? 'kernel.mm' : `devices.system.node.node${node}`;
  return `${owner}.hugepages.hugepages-${kilobytes}kB.nr_hugepages`;
}

const PAGE_UNITS = Object.entries({ G: 1024 ** 2, M: 1024 });

/** The inverse of `pagesKey`, with the size as a profile spells it. */
export function pagesOfKey(key: string): { size: string; node?: number } | undefined {
  const [, number, amount] = /(?:node(\d+)\.hugepages\.)?hugepages-(\d+)kB/.exec(normaliseSysctl(key)) ?? [];
  const [kilobytes, node] = [Number(amount), number === undefined ? undefined : Number(number)];
  if (amount === undefined || pagesKey(kilobytes, node) !== normaliseSysctl(key)) return undefined;
  const [unit, factor] = PAGE_UNITS.find(([, least]) => kilobytes >= least) ?? ['k', 1];
  return { size: `${kilobytes / factor}${unit}`, ...(node !== undefined && { node }) };
}

/** Talos's own name for the kubelet's seccompDefault. */
export const SECCOMP_DEFAULT = 'defaultRuntimeSeccompProfileEnabled';

const KUBELET_SHARED: FieldTable = {
  image: { type: 'string' },
  clusterDNS: { type: 'list' },
  extraArgs: { type: 'map' },
  [SECCOMP_DEFAULT]: { type: 'boolean' },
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
  'nodeTaints',
];
