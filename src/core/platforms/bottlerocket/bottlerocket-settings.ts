// Bottlerocket's settings, and the kubelet's and containerd's fields that they become.
import { getAt, isObject, type Json, type JsonObject, type Path } from '../../values/json.ts';
import { EVICTION_SIGNALS, RESERVED_RESOURCES } from '../eks/eks-nodes.ts';
import { namesOf, type FieldRule, type FieldTable } from '../pool-fields.ts';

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
const QUANTITY = /^[+-]?[\d.]+(e\d*|[EPTGMK]i?|[numk])?$/;
const DURATION = /^(?=.)((\d+\.)?\d+h)?((\d+\.)?\d+m)?((\d+\.)?\d+s)?((\d+\.)?\d+ms)?$/;
const matching = (pattern: RegExp, value: Json): Json | undefined =>
  typeof value === 'string' && pattern.test(value) ? value : undefined;

const quantity = (to: string | Path): FieldRule => ({
  to,
  type: 'string',
  write: (value) => matching(QUANTITY, value),
  takes: 'a quantity such as 500Mi',
});
const duration = (to: string | Path): FieldRule => ({
  to,
  type: 'string',
  write: (value) => (value === '0' ? '0s' : matching(DURATION, value)),
  takes: 'a duration with the units h, m, s and ms, in that order',
});
/** Bottlerocket refuses 100%. To the kubelet, that and 0% both switch a threshold off. */
const threshold = (to: Path): FieldRule => ({
  ...quantity(to),
  write: (value) =>
    value === '100%' ? '0%' : (matching(/^\+?0*\d{0,2}(\.\d*)?%$/, value) ?? matching(QUANTITY, value)),
  takes: 'a quantity such as 500Mi, or a percentage below 100',
});
const mapOf = (to: string, keys: readonly string[], rule: (to: Path) => FieldRule): FieldRule => ({
  fields: Object.fromEntries(keys.map((key) => [key, rule([to, key])])),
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
  'container-log-max-size': quantity('containerLogMaxSize'),
  'container-log-max-workers': integer('containerLogMaxWorkers'),
  'container-log-monitor-interval': duration('containerLogMonitorInterval'),
  'container-runtime-endpoint': text('containerRuntimeEndpoint'),
  'cpu-cfs-quota-enforced': boolean('cpuCFSQuota'),
  'cpu-manager-policy': choice('cpuManagerPolicy'),
  'cpu-manager-policy-options': {
    to: 'cpuManagerPolicyOptions',
    type: 'list',
    read: (names) => Object.fromEntries([names].flat().map((name) => [asText(name), 'true'])) as Json,
    write: (options) => entriesOf(options).flatMap(([name, value]) => (asTyped(value) === true ? [name] : [])),
  },
  'cpu-manager-reconcile-period': duration('cpuManagerReconcilePeriod'),
  'credential-providers': { type: 'map' },
  'device-ownership-from-security-context': { type: 'boolean' },
  'event-burst': integer('eventBurst'),
  'event-qps': integer('eventRecordQPS'),
  'eviction-hard': mapOf('evictionHard', EVICTION_SIGNALS, threshold),
  'eviction-max-pod-grace-period': { ...integer('evictionMaxPodGracePeriod'), min: 0 },
  'eviction-soft': mapOf('evictionSoft', EVICTION_SIGNALS, threshold),
  'eviction-soft-grace-period': mapOf('evictionSoftGracePeriod', EVICTION_SIGNALS, duration),
  'hostname-override': { type: 'string' },
  'hostname-override-source': { type: 'string' },
  'ids-per-pod': integer('userNamespaces.idsPerPod'),
  'image-gc-high-threshold-percent': percent('imageGCHighThresholdPercent'),
  'image-gc-low-threshold-percent': percent('imageGCLowThresholdPercent'),
  'image-maximum-gc-age': duration('imageMaximumGCAge'),
  'image-minimum-gc-age': duration('imageMinimumGCAge'),
  'kube-api-burst': integer('kubeAPIBurst'),
  'kube-api-qps': integer('kubeAPIQPS'),
  'kube-reserved': mapOf('kubeReserved', RESERVED_RESOURCES, quantity),
  'kube-reserved-memory-min': { type: 'map' },
  'log-level': { ...integer('logging.verbosity'), min: 0, max: 255 },
  'max-parallel-image-pulls': integer('maxParallelImagePulls'),
  'max-pods': { ...integer('maxPods'), min: 0 },
  'memory-manager-policy': text('memoryManagerPolicy'),
  'memory-manager-reserved-memory': {
    to: 'reservedMemory',
    type: 'map',
    read: reservedMemory,
    write: reservationsByNode,
    takes: 'limits for memory, hugepages-2Mi and hugepages-1Gi only, and each NUMA node once',
  },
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
  'shutdown-grace-period': duration('shutdownGracePeriod'),
  'shutdown-grace-period-for-critical-pods': duration('shutdownGracePeriodCriticalPods'),
  'single-process-oom-kill': boolean('singleProcessOOMKill'),
  'standalone-mode': { type: 'boolean' },
  'static-pods': { type: 'map' },
  'static-pods-enabled': { type: 'boolean' },
  'system-reserved': mapOf('systemReserved', RESERVED_RESOURCES, quantity),
  'topology-manager-policy': choice('topologyManagerPolicy'),
  'topology-manager-policy-options': {
    to: 'topologyManagerPolicyOptions',
    type: 'map',
    read: (options) => Object.fromEntries(entriesOf(options).map(([name, value]) => [name, asText(value)])),
    write: (options) => Object.fromEntries(entriesOf(options).map(([name, value]) => [name, asTyped(value)])),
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

/** Those that the releases of 2024 lack. */
export const RECENT_SETTINGS: readonly Path[] = [
  ['kubernetes', 'container-log-max-workers'],
  ['kubernetes', 'container-log-monitor-interval'],
  ['kubernetes', 'container-runtime-endpoint'],
  ['kubernetes', 'ids-per-pod'],
  ['kubernetes', 'image-maximum-gc-age'],
  ['kubernetes', 'image-minimum-gc-age'],
  ['kubernetes', 'kube-reserved', 'pid'],
  ['kubernetes', 'max-parallel-image-pulls'],
  ['kubernetes', 'memory-swap-behavior'],
  ['kubernetes', 'memory-throttling-factor'],
  ['kubernetes', 'merge-default-eviction-settings'],
  ['kubernetes', 'single-process-oom-kill'],
  ['kubernetes', 'system-reserved', 'pid'],
  ['kubernetes', 'topology-manager-policy-options'],
  ['kernel', 'hugepages'],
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

/** The kubelet's options are text, which it parses as Go does. */
function asTyped(value: Json): Json {
  if (typeof value !== 'string') return value;
  if (/^(1|t|true)$/i.test(value)) return true;
  if (/^(0|f|false)$/i.test(value)) return false;
  return /^\d+$/.test(value) ? Number(value) : value;
}

function reservationsByNode(reservations: Json): Json | undefined {
  const nodes: JsonObject = {};
  for (const reservation of [reservations].flat()) {
    const node = asText(getAt(reservation, ['numaNode']) ?? 0) as string;
    const limits = entriesOf(getAt(reservation, ['limits']) ?? {}).map(([name, size]) => [name, asText(size)] as const);
    const isHeld = limits.every(
      ([name, size]) => /^(memory|hugepages-(2Mi|1Gi))$/.test(name) && matching(QUANTITY, size),
    );
    if (!isHeld || Object.hasOwn(nodes, node)) return undefined;
    nodes[node] = { enabled: true, ...Object.fromEntries(limits) };
  }
  return nodes;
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
