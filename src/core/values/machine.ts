import type { CpuSet } from './cpu-set.ts';
import type { Nanos } from './quantity.ts';
import type { Minor } from './version.ts';

export type Runtime = 'containerd' | 'cri-o' | 'docker';

/** What is known about a machine. A rule that needs an unknown fact is skipped. */
export interface Machine {
  kubeletVersion: Minor;
  runtime: Runtime;
  arch?: 'amd64' | 'arm64' | undefined;
  cpus?: CpuSet | undefined;
  memory?: Nanos | undefined;
  /** The threads of each core. */
  cores?: CpuSet[] | undefined;
  /** The CPUs of each NUMA node, by node number. */
  numa?: CpuSet[] | undefined;
  cgroupVersion?: 1 | 2 | undefined;
  /** The part of `memory` that is set aside as huge pages. */
  hugePages?: Nanos | undefined;
  /** OpenShift has TuneD, CRI-O and its own way to configure the kubelet. */
  isOpenShift?: boolean | undefined;
}

/** The smallest set of whole cores that holds `cpus`. */
export function wholeCores(cpus: CpuSet, machine: Machine): CpuSet {
  return (machine.cores ?? []).reduce((whole, core) => ((core & cpus) === 0n ? whole : whole | core), cpus);
}
