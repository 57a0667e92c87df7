// The kernel arguments of a tuning plan.
import { cpusIn, formatCpuMask } from '../../values/cpu-set.ts';
import type { TuningPlan } from './plan.ts';

/** The CPU sets in the arguments: real ones, or the variables that TuneD fills in on the node. */
interface CpuTexts {
  isolated: string;
  otherMask: string;
  otherList: string;
}

const X86_ONLY = /^(intel_|tsc=|mce=|processor\.|idle=)/;

/** The arguments in their order, grouped under the names that they have in a TuneD profile. */
export function argumentGroups(
  plan: TuningPlan,
  { isolated, otherMask, otherList }: CpuTexts,
): [name: string, words: string[]][] {
  const { realTime, highPower, perPodPower } = plan;
  const when = (condition: boolean, words: string): string[] =>
    condition ? words.split(' ').filter((word) => !plan.isArm || !X86_ONLY.test(word)) : [];
  const groups = {
    cpu_part: when(
      true,
      `nohz=on rcu_nocbs=${isolated} tuned.non_isolcpus=${otherMask} systemd.cpu_affinity=${otherList} intel_iommu=on iommu=pt`,
    ),
    isolation: [`isolcpus=${plan.balanceIsolated ? '' : 'domain,'}managed_irq,${isolated}`],
    realtime: when(
      realTime,
      `nohz_full=${isolated} tsc=nowatchdog nosoftlockup nmi_watchdog=0 mce=off skew_tick=1 rcutree.kthread_prio=11`,
    ),
    power_performance: when(highPower, 'processor.max_cstate=1 intel_idle.max_cstate=0'),
    idle_poll: when(highPower && realTime, 'idle=poll'),
    hugepages: hugePageArguments(plan),
    additionalArg: plan.extraArguments,
    pstate: when(perPodPower || realTime, `intel_pstate=${perPodPower ? 'passive' : 'disable'}`),
  };
  return Object.entries(groups).filter(([, words]) => words.length > 0);
}

/** Each count belongs to the size before it, which is why arguments are never sorted or deduplicated. */
function hugePageArguments({ defaultPageSize, pages }: TuningPlan): string[] {
  const spread = pages.filter(({ node }) => node === undefined);
  const isSmall = ({ size }: { size: string }): boolean => size === '2M';
  // With 1G as the default, some kernels offer 2M pages only if the command line names that size.
  const announcesSmall = defaultPageSize === '1G' && pages.some(isSmall) && !spread.some(isSmall);
  return [
    ...(defaultPageSize === undefined ? [] : [`default_hugepagesz=${defaultPageSize}`]),
    ...[...spread, ...(announcesSmall ? [{ size: '2M', count: 0 }] : [])].flatMap(({ size, count }) => [
      `hugepagesz=${size}`,
      `hugepages=${count}`,
    ]),
  ];
}

export function kernelArguments(plan: TuningPlan): string[] {
  const texts = {
    // The kernel knows no "+" in a list, which the kubelet allows.
    isolated: plan.spelling.isolated.replaceAll('+', ''),
    otherMask: formatCpuMask(plan.housekeeping),
    otherList: cpusIn(plan.housekeeping).join(','),
  };
  return argumentGroups(plan, texts).flatMap(([, words]) => words);
}
