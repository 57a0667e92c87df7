// The names, types and limits of AKS's kubelet and operating system configuration.
import type { JsonObject } from '../values/json.ts';
import type { FieldRule, FieldTable } from './pool-fields.ts';

function withUnit(to: string, unit: string, min: number): FieldRule {
  return { to, type: 'integer', min, read: (count) => `${count as number}${unit}` };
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
    to: 'seccompDefault',
    oneOf: ['RuntimeDefault', 'Unconfined'],
    read: (name) => name !== 'Unconfined',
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
  return { to: ['sysctls', name], type: 'integer', min, max, read: (count) => BigInt(count as number).toString() };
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
  netIpv4IpLocalPortRange: { to: ['sysctls', 'net.ipv4.ip_local_port_range'], type: 'string' },
  netIpv4NeighDefaultGcThresh1: sysctl('net.ipv4.neigh.default.gc_thresh1', 128, 80_000),
  netIpv4NeighDefaultGcThresh2: sysctl('net.ipv4.neigh.default.gc_thresh2', 512, 90_000),
  netIpv4NeighDefaultGcThresh3: sysctl('net.ipv4.neigh.default.gc_thresh3', 1024, 100_000),
  netIpv4TcpFinTimeout: sysctl('net.ipv4.tcp_fin_timeout', 5, 120),
  netIpv4TcpkeepaliveIntvl: sysctl('net.ipv4.tcp_keepalive_intvl', 10, 90),
  netIpv4TcpKeepaliveProbes: sysctl('net.ipv4.tcp_keepalive_probes', 1, 15),
  netIpv4TcpKeepaliveTime: sysctl('net.ipv4.tcp_keepalive_time', 30, 432_000),
  netIpv4TcpMaxSynBacklog: sysctl('net.ipv4.tcp_max_syn_backlog', 128, 3_240_000),
  netIpv4TcpMaxTwBuckets: sysctl('net.ipv4.tcp_max_tw_buckets', 8000, 1_440_000),
  netIpv4TcpTwReuse: { to: ['sysctls', 'net.ipv4.tcp_tw_reuse'], type: 'boolean', read: (isOn) => (isOn ? '1' : '0') },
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
  transparentHugePageEnabled: { oneOf: ['always', 'madvise', 'never'] },
  transparentHugePageDefrag: { oneOf: ['always', 'defer', 'defer+madvise', 'madvise', 'never'] },
};
