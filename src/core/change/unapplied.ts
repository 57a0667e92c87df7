// A node can have all of our files and still run without some of the settings. That must never pass for "up to date".
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { listOf } from '../values/wording.ts';
import type { HostFacts } from './facts.ts';
import type { Transaction } from './steps.ts';

/** The kubelet's complaints about its machine, and how to tell that each no longer holds. */
const CAUSES: readonly [complaint: RegExp, isGone: (host: HostFacts) => boolean][] = [
  [/running with swap on/i, ({ platform }) => platform?.hasSwap === false],
  [
    /invalid kernel flag/,
    (host) => Object.entries(KERNEL_DEFAULTS).every(([name, value]) => host.sysctl(name) === value),
  ],
  // For these the plan has an error for as long as the CPUs, the memory or the cgroup are missing.
  [/not a subset of online-cpus|references a NUMA node|Node Allocatable/, () => true],
  [/to enforce (System|Kube) Reserved Cgroup Limits.*(does not exist|missing paths)/, () => true],
];

/**
 * Why a node that is to have profiles is not to be called up to date, or changed. Settings whose cause is seen to be
 * gone are not among the reasons: the transaction brings them back, as it would repair any drift.
 */
export function unappliedSettings(
  host: HostFacts,
  transaction: Transaction | undefined,
  hasErrors: boolean,
): string | undefined {
  const { setAsideBecause } = host.kubelet;
  const asksForSame = transaction?.files.length === 0;
  if (setAsideBecause !== undefined && (hasErrors || (asksForSame && !isCauseGone(setAsideBecause, host)))) {
    const advice = 'They come back once the cause is gone, at the latest when the kubelet is next restarted.';
    return `The kubelet rejected some of these settings, and runs without them: ${setAsideBecause}\n${advice}`;
  }
  const ours = (host.platform?.failedTuning ?? []).filter((unit) => Object.hasOwn(host.state.units, unit));
  return transaction || hasErrors ? undefined : failedTuningInWords(ours);
}

function isCauseGone(error: string, host: HostFacts): boolean {
  return CAUSES.some(([complaint, isGone]) => complaint.test(error) && isGone(host));
}

export function failedTuningInWords(units: readonly string[]): string | undefined {
  const [first] = units;
  if (first === undefined) return undefined;
  return `The node lacks part of its tuning, since ${listOf(units)} failed. See on the node: journalctl -u ${first}`;
}
