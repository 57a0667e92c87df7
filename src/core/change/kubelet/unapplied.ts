// A node can have all of our files and still run without some of the settings. That must never pass for "up to date".
import { KERNEL_DEFAULTS } from '../../kubelet/kernel-defaults.ts';
import { listOf } from '../../values/wording.ts';
import type { HostFacts } from '../facts.ts';
import type { Transaction } from '../steps.ts';

/** The kubelet's complaints about its machine, and how to tell that each no longer holds. */
const CAUSES: readonly [complaint: RegExp, isGone: (host: HostFacts, error: string) => boolean][] = [
  [/running with swap on/i, ({ platform }) => platform?.hasSwap === false],
  [
    /invalid kernel flag/,
    (host) => Object.entries(KERNEL_DEFAULTS).every(([name, value]) => host.sysctl(name) === value),
  ],
  [
    /Reserved Cgroup Limits/,
    (host, error) =>
      error.match(/\/sys\/fs\/cgroup\/[\w./@-]+(,\w[\w./@-]*)*/g)?.every((path) => host.entry(path)) ?? false,
  ],
  // For these the plan has an error for as long as the CPUs or the memory are missing.
  [/online-cpus|static policy|None policy|a NUMA node|Node Allocatable(?!.*ephemeral-storage)/, () => true],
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
  // For an instance, the record names its template.
  const isOurs = (unit: string): boolean => Object.hasOwn(host.state.units, unit.replace(/@.*\./, '@.'));
  const ours = (host.platform?.failedTuning ?? []).filter(isOurs);
  return transaction || hasErrors ? undefined : failedTuningInWords(ours);
}

function isCauseGone(error: string, host: HostFacts): boolean {
  return CAUSES.some(([complaint, isGone]) => complaint.test(error) && isGone(host, error));
}

function failedTuningInWords(units: readonly string[]): string | undefined {
  const [first] = units;
  if (first === undefined) return undefined;
  return `The node lacks part of its tuning, since ${listOf(units)} failed. See on the node: journalctl -u ${first}`;
}
