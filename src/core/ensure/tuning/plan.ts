// Resolves `spec.tuning` for one machine into CPU sets, huge pages and switches.
import type { Located } from '../../formats/located.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { DEFAULT_TOPOLOGY_POLICY } from '../../profile/tuned-fields.ts';
import type { NetDevice, TuningSpec } from '../../profile/tuning-schema.ts';
import { parseCpuSet, type CpuSet } from '../../values/cpu-set.ts';
import type { Position } from '../../values/diagnostic.ts';
import { PAGE_KILOBYTES, type Page } from '../../values/huge-pages.ts';
import type { Path } from '../../values/json.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import { GENERATIONS, type Generation } from './generations.ts';

export { PAGE_KILOBYTES, type Page };

const OCI_RUNTIMES = { runc: '/bin/runc', crun: '/usr/bin/crun' };

/** A valid tuning with its defaults filled in. */
export interface TuningPlan {
  generation: Generation;
  /** The lists as the user spelt them, which is how OpenShift's objects carry them. */
  spelling: { reserved: string; isolated: string; shared: string };
  reserved: CpuSet;
  isolated: CpuSet;
  offlined: CpuSet;
  shared: CpuSet;
  /** The online CPUs that are not isolated. */
  housekeeping: CpuSet;
  balanceIsolated: boolean;
  defaultPageSize: string | undefined;
  pages: Page[];
  kernelType: 'default' | 'realtime' | '64k-pages';
  extraArguments: string[];
  topologyPolicy: string;
  /** The cards whose queues are cut down to the reserved CPUs; empty for all cards, absent for none. */
  queueDevices: NetDevice[] | undefined;
  isolatesInterrupts: boolean;
  realTime: boolean;
  highPower: boolean;
  perPodPower: boolean;
  frequencies: { isolated: number; reserved: number } | undefined;
  rps: 'None' | 'Virtual' | 'All';
  partitioned: boolean;
  /** The program behind CRI-O's handler. Absent if that takes after the default runtime. */
  runtimePath: string | undefined;
  isArm: boolean;
  /** The position of a field of the tuning. */
  at: (...path: Path) => Position;
}

export function planTuning(spec: Located<ProfileSpec>, tuning: TuningSpec, machine: Machine): TuningPlan {
  const { reserved = '', isolated = '', offlined = '', shared = '', balanceIsolated = true } = tuning.cpu ?? {};
  const { realTime = true, highPowerConsumption = false, perPodPowerManagement = false } = tuning.workloadHints ?? {};
  const { isolatedCpuFreq, reservedCpuFreq } = tuning.hardwareTuning ?? {};
  const setOf = (list: string): CpuSet => parseCpuSet(list)!;
  const pageKernel = tuning.kernelPageSize === '64k' ? '64k-pages' : 'default';
  const generation = GENERATIONS[tuning.generation ?? traitsOf(machine).tuningGeneration];
  const inheritsRuntime = machine.kubeletVersion >= generation.inheritsRuntimeFrom;
  const usualRuntime = OCI_RUNTIMES[spec.value.openshift?.defaultRuntime ?? 'runc'];
  return {
    generation,
    spelling: { reserved, isolated, shared },
    reserved: setOf(reserved),
    isolated: setOf(isolated),
    offlined: setOf(offlined),
    shared: setOf(shared),
    housekeeping: (machine.cpus ?? setOf(reserved) | setOf(shared)) & ~setOf(isolated) & ~setOf(offlined),
    balanceIsolated,
    defaultPageSize: tuning.hugepages?.defaultHugepagesSize,
    pages: (tuning.hugepages?.pages ?? []).map(({ size, count = 0, node }) => ({ size, count, node })),
    kernelType: tuning.realTimeKernel?.enabled ? 'realtime' : pageKernel,
    extraArguments: (tuning.additionalKernelArgs ?? [])
      .flatMap((text) => text.split(' '))
      .filter((word) => word !== ''),
    topologyPolicy: tuning.numa?.topologyPolicy ?? DEFAULT_TOPOLOGY_POLICY,
    queueDevices: tuning.net?.userLevelNetworking ? (tuning.net.devices ?? []) : undefined,
    isolatesInterrupts: tuning.globallyDisableIrqLoadBalancing ?? false,
    realTime,
    highPower: highPowerConsumption,
    perPodPower: perPodPowerManagement,
    frequencies:
      isolatedCpuFreq && reservedCpuFreq ? { isolated: isolatedCpuFreq, reserved: reservedCpuFreq } : undefined,
    rps: tuning.rps ?? (realTime ? generation.realTimeRps : 'None'),
    partitioned: tuning.workloadPartitioning ?? false,
    runtimePath: tuning.runtimePath ?? (inheritsRuntime ? undefined : usualRuntime),
    isArm: machine.arch === 'arm64' || tuning.kernelPageSize === '64k',
    at: (...path) => spec.at(['tuning', ...path]),
  };
}

/** The kernel settings that TuneD applies on OpenShift, and a sysctl file elsewhere. */
export function latencySysctls({ realTime, kernelType, generation }: TuningPlan): Record<string, string> {
  const absent = kernelType === 'realtime' ? generation.notOnRealTimeKernel : [];
  const all = {
    ...(realTime && {
      'kernel.hung_task_timeout_secs': '600',
      'kernel.nmi_watchdog': '0',
      'kernel.sched_rt_runtime_us': '-1',
      'vm.stat_interval': '10',
    }),
    'kernel.timer_migration': '1',
    'kernel.numa_balancing': '0',
    'net.core.busy_read': '50',
    'net.core.busy_poll': '50',
    'net.ipv4.tcp_fastopen': '3',
    'vm.dirty_ratio': '10',
    'vm.dirty_background_ratio': '3',
    'vm.swappiness': '10',
  };
  return Object.fromEntries(Object.entries(all).filter(([name]) => !absent.includes(name)));
}

export const CONNTRACK_HASH_SIZE = 131072;
