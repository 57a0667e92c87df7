// The names, types and limits of GKE's node system configuration.
import { parseDuration, SECOND } from '../../values/duration.ts';
import type { Json, JsonObject } from '../../values/json.ts';
import { formatBytes, ONE, parseQuantity } from '../../values/quantity.ts';
import { either, hugePageMode } from '../managed-kubelet.ts';
import type { FieldRule, FieldTable } from '../pool-fields.ts';

/** GKE's name for each eviction signal, and the least soft threshold that it allows. */
const SIGNALS = {
  memoryAvailable: ['memory.available', '100Mi'],
  nodefsAvailable: ['nodefs.available', '10%'],
  nodefsInodesFree: ['nodefs.inodesFree', '5%'],
  imagefsAvailable: ['imagefs.available', '15%'],
  imagefsInodesFree: ['imagefs.inodesFree', '5%'],
  pidAvailable: ['pid.available', '10%'],
} as const;

function bySignal(field: string): FieldRule {
  const rules = Object.entries(SIGNALS).map(([name, [signal]]): [string, FieldRule] => [
    name,
    { to: [field, signal], type: 'string' },
  ]);
  return { fields: Object.fromEntries(rules) };
}

function seconds(to: string, limits: FieldRule): FieldRule {
  const write = (text: Json): number | undefined => {
    const duration = typeof text === 'string' ? parseDuration(text) : undefined;
    return duration !== undefined && duration % SECOND === 0n ? Number(duration / SECOND) : undefined;
  };
  const takes = 'a whole number of seconds';
  return { to, type: 'integer', read: (count) => `${count as number}s`, write, takes, ...limits };
}

/** GKE's API names only Ki, Mi and Gi as the units of a size. */
const BINARY_SIZE: FieldRule = {
  write(text) {
    if (typeof text !== 'string' || /[KMG]i$/.test(text)) return text;
    const size = parseQuantity(text);
    return size !== undefined && size % (1024n * ONE) === 0n ? formatBytes(size) : undefined;
  },
  takes: 'a size in Ki, Mi or Gi',
};

export const KUBELET: FieldTable = {
  cpuManagerPolicy: { to: 'cpuManagerPolicy', oneOf: ['none', 'static'] },
  cpuCFSQuota: { to: 'cpuCFSQuota', type: 'boolean' },
  cpuCFSQuotaPeriod: { to: 'cpuCFSQuotaPeriod', type: 'string' },
  podPidsLimit: { to: 'podPidsLimit', type: 'integer', min: 1024, max: 4_194_304 },
  containerLogMaxSize: { to: 'containerLogMaxSize', type: 'string', ...BINARY_SIZE },
  containerLogMaxFiles: { to: 'containerLogMaxFiles', type: 'integer', min: 2, max: 10 },
  allowedUnsafeSysctls: { to: 'allowedUnsafeSysctls', type: 'list' },
  maxParallelImagePulls: { to: 'maxParallelImagePulls', type: 'integer', min: 2, max: 5 },
  imageGcHighThresholdPercent: { to: 'imageGCHighThresholdPercent', type: 'integer', min: 10, max: 85 },
  imageGcLowThresholdPercent: { to: 'imageGCLowThresholdPercent', type: 'integer', min: 10, max: 85 },
  imageMinimumGcAge: { to: 'imageMinimumGCAge', type: 'string' },
  imageMaximumGcAge: { to: 'imageMaximumGCAge', type: 'string' },
  singleProcessOomKill: { to: 'singleProcessOOMKill', type: 'boolean' },
  insecureKubeletReadonlyPortEnabled: { ...either('readOnlyPort', [false, 0], [true, 10_255]), type: 'boolean' },
  topologyManager: {
    fields: {
      policy: { to: 'topologyManagerPolicy', type: 'string' },
      scope: { to: 'topologyManagerScope', type: 'string' },
    },
  },
  memoryManager: { fields: { policy: { to: 'memoryManagerPolicy', oneOf: ['None', 'Static'] } } },
  crashLoopBackOff: {
    fields: { maxContainerRestartPeriod: { to: 'crashLoopBackOff.maxContainerRestartPeriod', type: 'string' } },
  },
  evictionSoft: bySignal('evictionSoft'),
  evictionSoftGracePeriod: bySignal('evictionSoftGracePeriod'),
  evictionMinimumReclaim: bySignal('evictionMinimumReclaim'),
  evictionMaxPodGracePeriodSeconds: { to: 'evictionMaxPodGracePeriod', type: 'integer', min: 0, max: 300 },
  shutdownGracePeriodSeconds: seconds('shutdownGracePeriod', { oneOf: [0, 30, 120] }),
  shutdownGracePeriodCriticalPodsSeconds: seconds('shutdownGracePeriodCriticalPods', { min: 0, max: 120 }),
  nodeSwapSizeGib: { type: 'integer' },
};

type TextLimit = readonly [name: string, least: string, most: string];

/** Limits of values that are text. A value must be of its limits' kind: a size, a duration or a percentage. */
export const TEXT_LIMITS: readonly TextLimit[] = [
  ['containerLogMaxSize', '10Mi', '500Mi'],
  ['imageMinimumGcAge', '0s', '2m'],
  ...Object.entries(SIGNALS).flatMap(([name, [, least]]): TextLimit[] => [
    [`evictionSoft.${name}`, least, least.endsWith('%') ? '50%' : '1Pi'],
    [`evictionSoftGracePeriod.${name}`, '0s', '5m'],
    [`evictionMinimumReclaim.${name}`, '0%', '10%'],
  ]),
];

/** The reservation grows with the machine; this is the least. */
export const DEFAULTS: JsonObject = {
  kubeReserved: { cpu: '60m' },
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'pid.available': '10%',
  },
  serializeImagePulls: false,
};

function choices(prefix: string, names: string): FieldRule {
  return { oneOf: `${names} UNSPECIFIED`.split(' ').map((name) => `${prefix}_${name}`) };
}

/** The size of the pages that each field of `hugepageConfig` counts. */
export const PAGE_SIZES = { hugepage_size2m: '2M', hugepage_size1g: '1G' };

export const LINUX: FieldTable = {
  sysctl: { type: 'map' },
  cgroupMode: choices('CGROUP_MODE', 'V1 V2'),
  transparentHugepageEnabled: {
    ...hugePageMode((mode) => `TRANSPARENT_HUGEPAGE_ENABLED_${mode.toUpperCase()}`),
    ...choices('TRANSPARENT_HUGEPAGE_ENABLED', 'ALWAYS MADVISE NEVER'),
  },
  transparentHugepageDefrag: choices('TRANSPARENT_HUGEPAGE_DEFRAG', 'ALWAYS DEFER DEFER_WITH_MADVISE MADVISE NEVER'),
  hugepageConfig: {
    fields: Object.fromEntries(Object.keys(PAGE_SIZES).map((name) => [name, { type: 'integer', min: 0 }])),
  },
  swapConfig: { type: 'map' },
  kernelOverrides: { type: 'map' },
  additionalEtcHosts: { type: 'list' },
  additionalEtcSystemdResolvedConf: { type: 'list' },
  additionalEtcResolvConf: { type: 'list' },
  timeZone: { type: 'string' },
  customNodeInit: { type: 'map' },
  nodeKernelModuleLoading: { type: 'map' },
  accurateTimeConfig: { type: 'map' },
  nodeVfioConfig: { type: 'map' },
  diskIoScheduler: { type: 'map' },
};

const INT32 = 2_147_483_647;

/** The sysctls that GKE allows, with the range of those that are one number. */
export const SYSCTLS: Readonly<Record<string, readonly [min?: number, max?: number]>> = {
  'fs.aio-max-nr': [65_536, 4_194_304],
  'fs.file-max': [104_857, 67_108_864],
  'fs.inotify.max_user_instances': [8192, 1_048_576],
  'fs.inotify.max_user_watches': [8192, 1_048_576],
  'fs.nr_open': [1_048_576, 2_147_483_584],
  'kernel.core_pattern': [],
  'kernel.dmesg_restrict': [0, 1],
  'kernel.keys.maxbytes': [20_000, 2_097_152],
  'kernel.keys.maxkeys': [200, 1_048_576],
  'kernel.kptr_restrict': [0, 2],
  'kernel.perf_event_paranoid': [-1, 3],
  'kernel.sched_rt_runtime_us': [-1, 1_000_000],
  'kernel.shmall': [0],
  'kernel.shmmax': [0],
  'kernel.shmmni': [4096, 32_768],
  'kernel.softlockup_panic': [0, 1],
  'kernel.sysrq': [0, 511],
  'kernel.yama.ptrace_scope': [0, 3],
  'net.core.busy_poll': [],
  'net.core.busy_read': [],
  'net.core.netdev_max_backlog': [1, INT32],
  'net.core.optmem_max': [1, INT32],
  'net.core.rmem_default': [2304, INT32],
  'net.core.rmem_max': [2304, INT32],
  'net.core.somaxconn': [128, INT32],
  'net.core.wmem_default': [4608, INT32],
  'net.core.wmem_max': [4608, INT32],
  'net.ipv4.neigh.default.gc_thresh1': [0, 262_144],
  'net.ipv4.neigh.default.gc_thresh2': [512, 524_288],
  'net.ipv4.neigh.default.gc_thresh3': [1024, 1_048_576],
  'net.ipv4.tcp_congestion_control': [],
  'net.ipv4.tcp_ecn': [0, 2],
  'net.ipv4.tcp_max_orphans': [16_384, 262_144],
  'net.ipv4.tcp_max_tw_buckets': [4096, INT32],
  'net.ipv4.tcp_mtu_probing': [0, 2],
  'net.ipv4.tcp_rmem': [],
  'net.ipv4.tcp_syn_retries': [1, 127],
  'net.ipv4.tcp_tw_reuse': [0, 2],
  'net.ipv4.tcp_wmem': [],
  'net.ipv6.conf.all.disable_ipv6': [],
  'net.ipv6.conf.default.disable_ipv6': [],
  'net.netfilter.nf_conntrack_acct': [0, 1],
  'net.netfilter.nf_conntrack_buckets': [65_536, 524_288],
  'net.netfilter.nf_conntrack_max': [65_536, 4_194_304],
  'net.netfilter.nf_conntrack_tcp_timeout_close_wait': [60, 3600],
  'net.netfilter.nf_conntrack_tcp_timeout_established': [600, 86_400],
  'net.netfilter.nf_conntrack_tcp_timeout_time_wait': [1, 600],
  'vm.dirty_background_bytes': [0, 68_719_476_736],
  'vm.dirty_background_ratio': [1, 100],
  'vm.dirty_bytes': [0, 68_719_476_736],
  'vm.dirty_expire_centisecs': [0, 6000],
  'vm.dirty_ratio': [1, 100],
  'vm.dirty_writeback_centisecs': [0, 1000],
  'vm.max_map_count': [65_536, INT32],
  'vm.min_free_kbytes': [67_584, 1_048_576],
  'vm.overcommit_memory': [0, 2],
  'vm.overcommit_ratio': [0, 100],
  'vm.swappiness': [0, 200],
  'vm.vfs_cache_pressure': [0, 100],
  'vm.watermark_scale_factor': [10, 3000],
};
