// The facts about a machine that rules and ensurers use.
import type { CpuSet } from './cpu-set.ts';
import type { Nanos } from './quantity.ts';
import { PLAIN_LINUX, type TargetTraits } from './target-traits.ts';
import type { Minor } from './version.ts';

export type Runtime = 'containerd' | 'cri-o' | 'docker';

/** What is known about a machine. A rule that needs an unknown fact is skipped. */
export interface Machine {
  kubeletVersion: Minor;
  runtime: Runtime;
  arch?: 'amd64' | 'arm64' | undefined;
  cpus?: CpuSet | undefined;
  /** Those of `cpus` that a profile has switched off on a running node. Linux tells no core for them. */
  switchedOff?: CpuSet | undefined;
  memory?: Nanos | undefined;
  /** The threads of each core. */
  cores?: CpuSet[] | undefined;
  /** The CPUs of each NUMA node, by node number. */
  numa?: CpuSet[] | undefined;
  cgroupVersion?: 1 | 2 | undefined;
  /** The part of `memory` that is set aside as huge pages. */
  hugePages?: Nanos | undefined;
  /** Read it with `traitsOf`. */
  traits?: TargetTraits | undefined;
}

export function traitsOf({ traits }: Machine): TargetTraits {
  return traits ?? PLAIN_LINUX;
}

/** The smallest set of whole cores that holds `cpus`. */
export function wholeCores(cpus: CpuSet, machine: Machine): CpuSet {
  return (machine.cores ?? []).reduce((whole, core) => ((core & cpus) === 0n ? whole : whole | core), cpus);
}

/** The systemd units of each runtime. */
export const RUNTIME_UNITS: Readonly<Record<Runtime, readonly string[]>> = {
  containerd: ['containerd.service'],
  'cri-o': ['crio.service'],
  docker: ['cri-docker.service', 'cri-docker.socket', 'docker.service', 'docker.socket', 'containerd.service'],
};
