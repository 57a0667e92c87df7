// What an upgrade of the kubelet would break on the nodes of a plan, once they have its profiles.
import { goalOf } from '../change/goal.ts';
import { withBaseAfter } from '../change/kubelet/kubelet-base.ts';
import { kubeletSettingsIn } from '../change/files/shared-files.ts';
import { FLAGS_FILE } from '../ensure/host-layout.ts';
import type { Upgrade } from '../inspect/inspection.ts';
import { factsKey, type Facts, type Reading } from '../inspect/reading.ts';
import { upgradeFaults, type UpgradedNode } from '../inspect/upgrade.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Profile } from '../profile/profile.ts';
import { formatVersion, type Minor } from '../values/version.ts';
import type { PlannedNode } from './plan-types.ts';
import type { NodePlanInput } from './proposal.ts';
import { simulatedHost } from './simulated-host.ts';

export function planUpgrade(
  inputs: readonly NodePlanInput[],
  readings: ReadonlyMap<string, Reading>,
  planned: ReadonlyMap<string, PlannedNode>,
  version: Minor,
): Upgrade {
  const known = new Map<string, Facts>();
  const nodes: UpgradedNode[] = [];
  const partlyChecked: string[] = [];
  for (const { node, state, hash, wanted, applied, desired } of inputs) {
    const facts = readings.get(node.name);
    const isRead = facts && 'report' in facts && wanted && applied;
    if (!isRead || facts.source === 'configz') partlyChecked.push(node.name);
    if (!isRead) continue;
    if (desired.isOnlyKept || planned.get(node.name)?.result === 'refused') {
      nodes.push({ node, facts });
      continue;
    }
    const key = [hash, state?.status?.applied?.hash, factsKey(facts, node)].join('\n');
    const after = known.get(key) ?? factsAfter(facts, applied, wanted);
    known.set(key, after);
    nodes.push({ node, facts: after });
  }
  return {
    kubeletVersion: formatVersion(version),
    checkedAs: formatVersion(releaseOf(version).known),
    faults: upgradeFaults(nodes, version),
    partlyChecked,
  };
}

/** What the node would report once it has these profiles. */
function factsAfter(facts: Facts, applied: readonly Profile[], wanted: readonly Profile[]): Facts {
  const { source, report } = facts;
  const before = simulatedHost({ facts, applied, wanted, capacity: {}, containerd: undefined });
  const host = withBaseAfter(wanted, before);
  const texts = new Map(goalOf(wanted, host).wanted.files.map(({ path, content }) => [path, content]));
  const written = texts.has(FLAGS_FILE) ? kubeletSettingsIn((path) => texts.get(path) ?? '') : report.rendered;
  const { base } = host.kubelet;
  return { source, report: { ...report, written, kubelet: { ...report.kubelet, base, running: base } } };
}

/** An upgrade that was only partly checked is not known to be safe. */
export function blocksUpgrade({ faults, partlyChecked }: Upgrade): boolean {
  return partlyChecked.length > 0 || faults.some(({ severity }) => severity === 'error');
}
