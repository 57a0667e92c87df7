// The names, types and limits of AKS's kubelet and operating system configuration.
import type { Json, JsonObject } from '../../values/json.ts';
import { MEBI, MILLI, ONE } from '../../values/quantity.ts';
import { either, hugePageMode, wholeUnits } from '../managed-kubelet.ts';
import type { FieldRule, FieldTable } from '../pool-fields.ts';

const UNITS = { m: MILLI, M: 1_000_000n * ONE, Mi: MEBI };

function withUnit(to: string, unit: keyof typeof UNITS, min: number): FieldRule {
  return {
    to,
    type: 'integer',
    min,
    read: (count) => `${count as number}${unit}`,
    write: (quantity) => wholeUnits(quantity, UNITS[unit]),
    takes: `a whole number with the unit ${unit}, such as ${Math.max(min, 50)}${unit}`,
  };
}

export const KUBELET: FieldTable = {
  cpuManagerPolicy: { to: 'cpuManagerPolicy', oneOf: ['none', 'static'] },
  cpuCfsQuota: { to: 'cpuCFSQuota', type: 'boolean' },
  cpuCfsQuotaPeriod: { to: 'cpuCFSQuotaPeriod', type: 'string' },
  imageGcHighThreshold: { to: 'imageGCHighThresholdPercent', type: 'integer', min: 0, max: 100 },
  imageGcLowThreshold: { to: 'imageGCLowThresholdPercent', type: 'integer', min: 0, max: 100 },
  topologyManagerPolicy: { to: 'topologyManagerPolicy', type: 'string' },
  allowedUnsafeSysctls: { to: 'allowedUnsafeSysctls', type: 'list' },
  failSwapOn: { to: 'failSwapOn', type: 'boolean' },
  containerLogMaxSizeMB: withUnit('containerLogMaxSize', 'M', 1),
  containerLogMaxFiles: { to: 'containerLogMaxFiles', type: 'integer', min: 2 },
  podMaxPids: { to: 'podPidsLimit', type: 'integer', min: -1 },
  seccompDefault: {
    ...either('seccompDefault', ['RuntimeDefault', true], ['Unconfined', false]),
    oneOf: ['RuntimeDefault', 'Unconfined'],
  },
  kubeReserved: {
    fields: {
      cpuMillicores: withUnit('kubeReserved.cpu', 'm', 140),
      memoryMB: withUnit('kubeReserved.memory', 'Mi', 750),
    },
  },
  hardEvictionThreshold: {
    fields: {
      memoryAvailable: { to: ['evictionHard', 'memory.available'], type: 'string' },
      nodeFsAvailable: { to: ['evictionHard', 'nodefs.available'], type: 'string' },
      nodeFsInodesFree: { to: ['evictionHard', 'nodefs.inodesFree'], type: 'string' },
    },
  },
};

/** Only AKS's preview API has these. */
export const PREVIEW_FIELDS = ['seccompDefault', 'kubeReserved', 'hardEvictionThreshold'];

/** The least that each of `hardEvictionThreshold` may be, as a share and as a size. */
export const LEAST_THRESHOLDS: Readonly<Record<string, { percent: number; size?: string }>> = {
  memoryAvailable: { percent: 2, size: '100Mi' },
  nodeFsAvailable: { percent: 10 },
  nodeFsInodesFree: { percent: 5 },
};

/** The reservation grows with the machine; this is the least. */
export const DEFAULTS: JsonObject = {
  kubeReserved: { cpu: '60m' },
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'pid.available': '2000',
  },
};

function sysctl(name: string, min: number, max = Infinity): FieldRule {
  return {
    to: ['sysctls', name],
    type: 'integer',
    min,
    max,
    read: (count) => BigInt(count as number).toString(),
    write: decimalNumber,
    takes: `a decimal number up to ${Math.min(max, Number.MAX_SAFE_INTEGER)}, with no leading zero`,
  };
}

/** The kernel reads a number with a leading zero as octal. */
function decimalNumber(text: Json): number | undefined {
  const number = Number(text);
  return Number.isSafeInteger(number) && String(number) === text ? number : undefined;
}

export const SYSCTLS: FieldTable = {
  fsAioMaxNr: sysctl('fs.aio-max-nr', 65_536, 6_553_500),
  fsFileMax: sysctl('fs.file-max', 8192),
  fsInotifyMaxUserWatches: sysctl('fs.inotify.max_user_watches', 781_250, 2_097_152),
  fsNrOpen: sysctl('fs.nr_open', 8192, 20_000_500),
  kernelThreadsMax: sysctl('kernel.threads-max', 20),
  netCoreNetdevMaxBacklog: sysctl('net.core.netdev_max_backlog', 1000, 3_240_000),
  netCoreOptmemMax: sysctl('net.core.optmem_max', 20_480, 4_194_304),
  netCoreRmemDefault: sysctl('net.core.rmem_default', 1),
  netCoreRmemMax: sysctl('net.core.rmem_max', 212_992, 134_217_728),
  netCoreSomaxconn: sysctl('net.core.somaxconn', 4096, 3_240_000),
  netCoreWmemDefault: sysctl('net.core.wmem_default', 1),
  netCoreWmemMax: sysctl('net.core.wmem_max', 212_992, 134_217_728),
  netIpv4IpLocalPortRange: {
    to: ['sysctls', 'net.ipv4.ip_local_port_range'],
    type: 'string',
    write: (ports) => (ports as string).replace(/\s+/g, ' '),
  },
  netIpv4NeighDefaultGcThresh1: sysctl('net.ipv4.neigh.default.gc_thresh1', 128, 80_000),
  netIpv4NeighDefaultGcThresh2: sysctl('net.ipv4.neigh.default.gc_thresh2', 512, 90_000),
  netIpv4NeighDefaultGcThresh3: sysctl('net.ipv4.neigh.default.gc_thresh3', 1024, 100_000),
  netIpv4TcpFinTimeout: sysctl('net.ipv4.tcp_fin_timeout', 5, 120),
  netIpv4TcpkeepaliveIntvl: sysctl('net.ipv4.tcp_keepalive_intvl', 10, 90),
  netIpv4TcpKeepaliveProbes: sysctl('net.ipv4.tcp_keepalive_probes', 1, 15),
  netIpv4TcpKeepaliveTime: sysctl('net.ipv4.tcp_keepalive_time', 30, 432_000),
  netIpv4TcpMaxSynBacklog: sysctl('net.ipv4.tcp_max_syn_backlog', 128, 3_240_000),
  netIpv4TcpMaxTwBuckets: sysctl('net.ipv4.tcp_max_tw_buckets', 8000, 1_440_000),
  netIpv4TcpTwReuse: { ...either(['sysctls', 'net.ipv4.tcp_tw_reuse'], [false, '0'], [true, '1']), type: 'boolean' },
  netNetfilterNfConntrackBuckets: sysctl('net.netfilter.nf_conntrack_buckets', 65_536, 524_288),
  netNetfilterNfConntrackMax: sysctl('net.netfilter.nf_conntrack_max', 131_072, 2_097_152),
  vmMaxMapCount: sysctl('vm.max_map_count', 1),
  vmSwappiness: sysctl('vm.swappiness', 0, 100),
  vmVfsCachePressure: sysctl('vm.vfs_cache_pressure', 0, 100),
};

export const PORT_RANGE = { first: [1024, 60_999], last: [32_768, 65_535] } as const;

export const LINUX: FieldTable = {
  sysctls: { type: 'map' },
  swapFileSizeMB: { type: 'integer', min: 0 },
  transparentHugePageEnabled: hugePageMode((mode) => mode),
  transparentHugePageDefrag: { oneOf: ['always', 'defer', 'defer+madvise', 'madvise', 'never'] },
};
