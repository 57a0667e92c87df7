// A kubelet's /stats/summary.
import type { Sample } from './result.ts';

export interface Usage {
  name: string;
  cpu?: { usageNanoCores?: number; usageCoreNanoSeconds?: number };
  memory?: { time?: string; availableBytes?: number; workingSetBytes?: number };
}

export interface FileSystem {
  availableBytes?: number;
  capacityBytes?: number;
  inodesFree?: number;
  inodes?: number;
}

export interface Summary {
  node: Omit<Usage, 'name'> & {
    nodeName: string;
    systemContainers?: Usage[];
    fs?: FileSystem;
    runtime?: { imageFs?: FileSystem };
    rlimit?: { maxpid?: number; curproc?: number };
  };
  pods?: { podRef: { name: string; namespace: string }; containers?: Usage[] }[];
}

/** A cgroup that has never used any CPU has no accounting. */
export function coresOf(usage: Pick<Usage, 'cpu'> | undefined): number | undefined {
  const nanos = usage?.cpu?.usageNanoCores;
  return nanos === undefined || usage?.cpu?.usageCoreNanoSeconds === 0 ? undefined : Math.round(nanos / 1e6) / 1000;
}

/** A kubelet refreshes CPU and memory only every few seconds, so those are left out while they are `isStale`. */
export function sampleOf(summary: Summary, at: number, isStale: boolean): Sample {
  const { memory, fs, rlimit: { maxpid, curproc } = {} } = summary.node;
  const live = {
    at,
    diskAvailable: fs?.availableBytes,
    pidsAvailable: maxpid && curproc ? maxpid - curproc : undefined,
  };
  if (isStale) return live;
  const runtime = summary.node.systemContainers?.find(({ name }) => name === 'runtime');
  return {
    ...live,
    memoryAvailable: memory?.availableBytes,
    cpuCores: coresOf(summary.node),
    runtimeCores: coresOf(runtime),
    runtimeMemory: runtime?.memory?.workingSetBytes,
  };
}
