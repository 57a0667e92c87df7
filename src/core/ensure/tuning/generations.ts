// What differs between the generations of OpenShift's tuning. A generation never changes: nodes have booted with it.
import type { TuningGeneration } from '../../values/target-traits.ts';
import type { Minor } from '../../values/version.ts';

export type Condition = 'always' | 'realTime' | 'highPower' | 'polling' | 'perPodPower' | 'fixedFrequency';

/**
 * Kernel arguments under the name that they have in a TuneD profile. Of the rows with one name, the first whose
 * condition holds counts. A word in braces stands for the plan's value.
 */
export type ArgumentRow = readonly [name: string, when: Condition, words: string];

export interface Generation {
  arguments: readonly ArgumentRow[];
  notOnArm: RegExp;
  /** Parameters that only this generation puts between `tuned.non_isolcpus` and `isolcpus`. */
  marks: readonly string[];
  /** The default of `rps` with the realTime hint. */
  realTimeRps: 'None' | 'Virtual';
  notOnRealTimeKernel: readonly string[];
  /** Timers whose jobs stall every CPU. */
  stoppedTimers: readonly string[];
  /** What TuneD's scheduler plugin is told where CRI-O moves the interrupts. */
  leaveInterrupts: readonly string[];
  cpusetOrder: readonly string[];
  /** From this version of CRI-O, which is the kubelet's, the handler takes after the default runtime. */
  inheritsRuntimeFrom: Minor;
  /** The handlers that are reset to CRI-O's built-in values. */
  resetHandlers: readonly string[];
}

const PARTITION = 'nohz=on rcu_nocbs={isolated} tuned.non_isolcpus={otherMask} systemd.cpu_affinity={otherList}';
const ISOLATION: ArgumentRow = ['isolation', 'always', 'isolcpus={isolationFlags},{isolated}'];
const POWER: ArgumentRow[] = [
  ['power_performance', 'highPower', 'processor.max_cstate=1 intel_idle.max_cstate=0'],
  ['idle_poll', 'polling', 'idle=poll'],
];
const PAGES: ArgumentRow = ['hugepages', 'always', '{hugePages}'];
const ADDITIONAL: ArgumentRow = ['additionalArg', 'always', '{additional}'];

export const GENERATIONS: Readonly<Record<TuningGeneration, Generation>> = {
  '2023-06': {
    arguments: [
      ['cpu_part', 'always', `${PARTITION} intel_iommu=on iommu=pt`],
      ISOLATION,
      [
        'realtime',
        'realTime',
        'nohz_full={isolated} tsc=nowatchdog nosoftlockup nmi_watchdog=0 mce=off skew_tick=1 rcutree.kthread_prio=11',
      ],
      ...POWER,
      PAGES,
      ADDITIONAL,
      ['pstate', 'perPodPower', 'intel_pstate=passive'],
      ['pstate', 'realTime', 'intel_pstate=disable'],
    ],
    notOnArm: /^(intel_|tsc=|mce=|processor\.|idle=)/,
    marks: [],
    realTimeRps: 'Virtual',
    notOnRealTimeKernel: [],
    stoppedTimers: [],
    leaveInterrupts: ['default_irq_smp_affinity = ignore'],
    cpusetOrder: ['Before=network-online.target'],
    inheritsRuntimeFrom: Infinity,
    resetHandlers: ['runc'],
  },
  '2026-08': {
    // One image may boot on Intel and on AMD. Each vendor's drivers ignore the other's arguments.
    arguments: [
      ['cpu_part', 'always', `${PARTITION} nohz_full={isolated} skew_tick=1`],
      ISOLATION,
      ['iommu', 'always', 'intel_iommu=on iommu=pt'],
      ['realtime', 'realTime', 'nosoftlockup rcutree.kthread_prio=11 tsc=reliable nmi_watchdog=0 mce=off'],
      ...POWER,
      ['pstate', 'perPodPower', 'intel_pstate=passive amd_pstate=passive'],
      ['pstate', 'fixedFrequency', 'intel_pstate=active amd_pstate=active'],
      ['pstate', 'always', 'intel_pstate=active amd_pstate=guided'],
      PAGES,
      ADDITIONAL,
    ],
    notOnArm: /^(intel_|amd_|iommu=|tsc=|nmi_watchdog=|mce=|processor\.|idle=)/,
    marks: ['nohz_full', 'skew_tick'],
    realTimeRps: 'None',
    notOnRealTimeKernel: ['kernel.numa_balancing', 'net.core.busy_read', 'net.core.busy_poll'],
    stoppedTimers: ['fwupd-refresh.timer'],
    leaveInterrupts: ['default_irq_smp_affinity = ignore', 'irq_process=false'],
    cpusetOrder: ['Before=kubelet.service', 'After=crio.service'],
    inheritsRuntimeFrom: 31,
    resetHandlers: [],
  },
};
