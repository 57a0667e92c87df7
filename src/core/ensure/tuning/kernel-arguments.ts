// The kernel arguments of a tuning plan.
import { cpusIn, formatCpuMask } from '../../values/cpu-set.ts';
import type { Condition } from './generations.ts';
import type { TuningPlan } from './plan.ts';

/** The CPU sets in the arguments: real ones, or the variables that TuneD fills in on the node. */
interface CpuTexts {
  isolated: string;
  otherMask: string;
  otherList: string;
}

/** The arguments in their order, grouped under the names that they have in a TuneD profile. */
export function argumentGroups(plan: TuningPlan, cpus: CpuTexts): [name: string, words: string[]][] {
  const { generation, realTime, highPower, perPodPower } = plan;
  const holds: Record<Condition, boolean> = {
    always: true,
    realTime,
    highPower,
    polling: highPower && realTime,
    perPodPower,
    fixedFrequency: plan.frequencies !== undefined,
  };
  const lists: Record<string, string[]> = {
    '{hugePages}': hugePageArguments(plan),
    '{additional}': plan.extraArguments,
  };
  const values: Record<string, string> = {
    ...cpus,
    isolationFlags: plan.balanceIsolated ? 'managed_irq' : 'domain,managed_irq',
  };
  const filledIn = (word: string): string[] =>
    lists[word] ?? [word.replace(/\{(\w+)\}/g, (_, name: string) => values[name]!)];

  const groups = new Map<string, string[]>();
  for (const [name, when, words] of generation.arguments) {
    if (!holds[when] || groups.has(name)) continue;
    const suitable = words.split(' ').filter((word) => !plan.isArm || !generation.notOnArm.test(word));
    groups.set(name, suitable.flatMap(filledIn));
  }
  return [...groups].filter(([, words]) => words.length > 0);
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
