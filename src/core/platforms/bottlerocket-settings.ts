// Bottlerocket's settings, and the kubelet's and containerd's fields that they become.
import { isObject, type Json } from '../values/json.ts';
import { EVICTION_SIGNALS, RESERVED_RESOURCES, textMap } from './eks-nodes.ts';
import { namesOf, type FieldRule, type FieldTable } from './pool-fields.ts';

const text = (to: string): FieldRule => ({ to, type: 'string' });
const integer = (to: string): FieldRule => ({ to, type: 'integer' });
const boolean = (to: string): FieldRule => ({ to, type: 'boolean' });
const percent = (to: string): FieldRule => ({
  to,
  read: (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
});
/** Bottlerocket also takes a choice with a capital letter. */
const choice = (to: string): FieldRule => ({
  ...text(to),
  read: (value) => (typeof value === 'string' ? value.replace(/^[A-Z]/, (letter) => letter.toLowerCase()) : value),
});
const asText = (value: Json): Json => (typeof value === 'object' ? value : String(value));

/** `settings.kubernetes`. A setting with no `to` names the node or its cluster, or is read by code of its own. */
export const KUBERNETES_SETTINGS: FieldTable = {
  'allowed-unsafe-sysctls': { to: 'allowedUnsafeSysctls', type: 'list' },
  'api-server': { type: 'string' },
  'authentication-mode': { oneOf: ['aws', 'tls'] },
  'bootstrap-token': { type: 'string' },
  'cloud-provider': { type: 'string' },
  'cluster-certificate': { type: 'string' },
  'cluster-dns-ip': { to: 'clusterDNS', read: (value) => (typeof value === 'string' ? [value] : value) },
  'cluster-domain': text('clusterDomain'),
  'cluster-name': { type: 'string' },
  'container-log-max-files': integer('containerLogMaxFiles'),
  'container-log-max-size': text('containerLogMaxSize'),
  'container-log-max-workers': integer('containerLogMaxWorkers'),
  'container-log-monitor-interval': text('containerLogMonitorInterval'),
  'container-runtime-endpoint': text('containerRuntimeEndpoint'),
  'cpu-cfs-quota-enforced': boolean('cpuCFSQuota'),
  'cpu-manager-policy': choice('cpuManagerPolicy'),
  'cpu-manager-policy-options': {
    to: 'cpuManagerPolicyOptions',
    type: 'list',
    read: (names) => Object.fromEntries([names].flat().map((name) => [asText(name), 'true'])) as Json,
  },
  'cpu-manager-reconcile-period': text('cpuManagerReconcilePeriod'),
  'credential-providers': { type: 'map' },
  'device-ownership-from-security-context': { type: 'boolean' },
  'event-burst': integer('eventBurst'),
  'event-qps': integer('eventRecordQPS'),
  'eviction-hard': textMap('evictionHard', EVICTION_SIGNALS),
  'eviction-max-pod-grace-period': { ...integer('evictionMaxPodGracePeriod'), min: 0 },
  'eviction-soft': textMap('evictionSoft', EVICTION_SIGNALS),
  'eviction-soft-grace-period': textMap('evictionSoftGracePeriod', EVICTION_SIGNALS),
  'hostname-override': { type: 'string' },
  'hostname-override-source': { type: 'string' },
  'ids-per-pod': integer('userNamespaces.idsPerPod'),
  'image-gc-high-threshold-percent': percent('imageGCHighThresholdPercent'),
  'image-gc-low-threshold-percent': percent('imageGCLowThresholdPercent'),
  'image-maximum-gc-age': text('imageMaximumGCAge'),
  'image-minimum-gc-age': text('imageMinimumGCAge'),
  'kube-api-burst': integer('kubeAPIBurst'),
  'kube-api-qps': integer('kubeAPIQPS'),
  'kube-reserved': textMap('kubeReserved', RESERVED_RESOURCES),
  'kube-reserved-memory-min': { type: 'map' },
  'log-level': { ...integer('logging.verbosity'), min: 0, max: 255 },
  'max-parallel-image-pulls': integer('maxParallelImagePulls'),
  'max-pods': { ...integer('maxPods'), min: 0 },
  'memory-manager-policy': text('memoryManagerPolicy'),
  'memory-manager-reserved-memory': { to: 'reservedMemory', type: 'map', read: reservedMemory },
  'memory-reservation-policy': { type: 'string' },
  'memory-swap-behavior': text('memorySwap.swapBehavior'),
  'memory-throttling-factor': { to: 'memoryThrottlingFactor', type: 'number' },
  'merge-default-eviction-settings': boolean('mergeDefaultEvictionSettings'),
  'node-ip': { type: 'string' },
  'node-labels': { type: 'map' },
  'node-taints': { type: 'map' },
  'pod-infra-container-image': { type: 'string' },
  'pod-pids-limit': integer('podPidsLimit'),
  'provider-id': { type: 'string' },
  'registry-burst': integer('registryBurst'),
  'registry-qps': integer('registryPullQPS'),
  'reserved-cpus': text('reservedSystemCPUs'),
  'seccomp-default': boolean('seccompDefault'),
  'server-certificate': { type: 'string' },
  'server-key': { type: 'string' },
  'server-tls-bootstrap': boolean('serverTLSBootstrap'),
  'shutdown-grace-period': text('shutdownGracePeriod'),
  'shutdown-grace-period-for-critical-pods': text('shutdownGracePeriodCriticalPods'),
  'single-process-oom-kill': boolean('singleProcessOOMKill'),
  'standalone-mode': { type: 'boolean' },
  'static-pods': { type: 'map' },
  'static-pods-enabled': { type: 'boolean' },
  'system-reserved': textMap('systemReserved', RESERVED_RESOURCES),
  'topology-manager-policy': choice('topologyManagerPolicy'),
  'topology-manager-policy-options': {
    to: 'topologyManagerPolicyOptions',
    type: 'map',
    read: (options) => Object.fromEntries(entriesOf(options).map(([name, value]) => [name, asText(value)])),
  },
  'topology-manager-scope': choice('topologyManagerScope'),
};

/** Bottlerocket's name for each of the kubelet's. */
export const SETTING_NAMES = {
  ...namesOf(KUBERNETES_SETTINGS),
  evictionHard: 'eviction-hard',
  evictionSoft: 'eviction-soft',
  evictionSoftGracePeriod: 'eviction-soft-grace-period',
  kubeReserved: 'kube-reserved',
  systemReserved: 'system-reserved',
  '--node-labels': 'node-labels',
  '--register-with-taints': 'node-taints',
};

/** Those of `settings.kubernetes` that change the node, and that a profile has no field for. */
export const UNCONVERTED_SETTINGS = [
  'credential-providers',
  'device-ownership-from-security-context',
  'kube-reserved-memory-min',
  'memory-reservation-policy',
  'pod-infra-container-image',
  'server-certificate',
  'server-key',
  'standalone-mode',
  'static-pods',
  'static-pods-enabled',
];

const IMAGES = ['plugins', 'io.containerd.cri.v1.images'];
const RUNTIME = ['plugins', 'io.containerd.cri.v1.runtime'];

/** `settings.container-runtime`, by the names of containerd's config version 3. */
export const RUNTIME_SETTINGS: FieldTable = {
  'enable-unprivileged-icmp': { to: [...RUNTIME, 'enable_unprivileged_icmp'], type: 'boolean' },
  'enable-unprivileged-ports': { to: [...RUNTIME, 'enable_unprivileged_ports'], type: 'boolean' },
  'max-concurrent-downloads': { to: [...IMAGES, 'max_concurrent_downloads'], type: 'integer' },
  'max-container-log-line-size': { to: [...RUNTIME, 'max_container_log_line_size'], type: 'integer' },
};

function entriesOf(value: Json): [string, Json][] {
  return isObject(value) ? Object.entries(value) : [];
}

/** Only the NUMA nodes with `enabled = true` count. */
function reservedMemory(nodes: Json): Json | undefined {
  const reservations = entriesOf(nodes).flatMap(([node, reservation]) => {
    if (!isObject(reservation)) return [];
    const { enabled, ...limits } = reservation;
    return enabled === true ? [{ numaNode: /^\d+$/.test(node) ? Number(node) : node, limits }] : [];
  });
  return reservations.length > 0 ? reservations : undefined;
}
