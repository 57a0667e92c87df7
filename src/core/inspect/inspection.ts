// What `inspect -o json` prints, put together from what could be read of each node. The names are a public contract.
import { withoutHeader } from '../kubelet/decode.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { redactConfig } from '../change/kubelet/secrets.ts';
import { privatePaths } from '../profile/private-paths.ts';
import { AGENT_LABEL } from '../rollout/names.ts';
import type { Fleet, NodeState } from '../rollout/objects.ts';
import type { JsonObject } from '../values/json.ts';
import { formatVersion, type Minor } from '../values/version.ts';
import { listOf } from '../values/wording.ts';
import { appliedFinder, describeProfileRef, profileRefOf, type Applied } from './applied.ts';
import { containerdWarnings, inspectContainerd, type ContainerdInspection } from './containerd.ts';
import { groupNodes, type Grouping, type Inspected } from './groups.ts';
import { questionsFor, type Questions } from './host-survey.ts';
import { compareNodes, type NodeSetting, type SeenNode } from './node-settings.ts';
import { machineOf, type SurveyedNode } from './node.ts';
import { isChanging, readingOfConfigz, type Facts, type FactSource, type Reading, type Unread } from './reading.ts';
import { upgradeFaults, type UpgradeFault } from './upgrade.ts';

export interface NodeFacts {
  node: SurveyedNode;
  configz: { config: JsonObject } | Unread;
  /** From its agent or a probe. */
  inside: Reading | undefined;
  /** From a probe, which a node with an agent may have had too. */
  probed?: Reading | undefined;
  state?: NodeState | undefined;
}

interface NodeNote {
  node: string;
  reason: string;
}

export interface Inspection extends Grouping {
  context: string;
  totalNodes: number;
  /** How many nodes were read from each source. */
  facts: Record<FactSource, number>;
  nodeSettings: NodeSetting[];
  containerd?: ContainerdInspection | undefined;
  /** A node whose probe failed is here, and also in a group if `/configz` answered. */
  unread: NodeNote[];
  warnings: NodeNote[];
  upgrade?: Upgrade | undefined;
}

export interface Upgrade {
  kubeletVersion: string;
  /** The nearest version that there are facts for. */
  checkedAs: string;
  faults: UpgradeFault[];
  /** Nodes whose flags, files and cgroup version were not seen, and so may have more faults. */
  partlyChecked: string[];
}

export function inspectionOf(
  context: string,
  allFacts: readonly NodeFacts[],
  upgradeTo: Minor | undefined,
  revisions: Fleet['revisions'] = new Map(),
): Inspection {
  const findApplied = appliedFinder(revisions);
  const seen: SeenNode[] = [];
  const notes: NodeNote[] = [];
  const inspected: Inspected[] = [];
  const unread: NodeNote[] = [];
  for (const nodeFacts of allFacts) {
    const { node, inside } = nodeFacts;
    const applied = appliedOn(nodeFacts, findApplied);
    const [report, probed] = [factsIn(inside)?.report, factsIn(nodeFacts.probed)];
    seen.push({ node, applied, host: report?.host, survey: probed?.survey, kernel: probed?.report ?? report });
    notes.push(...doubtsOf(nodeFacts, applied, revisions).map((reason) => ({ node: node.name, reason })));
    const outcome = inspectNode(nodeFacts);
    if ('unread' in outcome) {
      unread.push({ node: node.name, reason: outcome.unread });
      continue;
    }
    inspected.push({ ...outcome, claims: applied?.claims });
    if (inside && 'unread' in inside) {
      unread.push({ node: node.name, reason: `only /configz was read: ${inside.unread}` });
    }
  }
  const from = (source: FactSource): string[] =>
    inspected.filter(({ facts }) => facts.source === source).map(({ node }) => node.name);
  const upgradeOf = (version: Minor): Upgrade => ({
    kubeletVersion: formatVersion(version),
    checkedAs: formatVersion(releaseOf(version).known),
    faults: upgradeFaults(inspected, version),
    partlyChecked: from('configz'),
  });
  return {
    context,
    totalNodes: allFacts.length,
    facts: { agent: from('agent').length, probe: from('probe').length, configz: from('configz').length },
    ...groupNodes(inspected),
    nodeSettings: compareNodes(seen),
    containerd: inspectContainerd(inspected),
    unread,
    warnings: [...inspected.flatMap(warningsOf), ...notes],
    upgrade: upgradeTo === undefined ? undefined : upgradeOf(upgradeTo),
  };
}

/** What probes have to read, for every node to be compared in all that profiles set on any of them. */
export function questionsOf(allFacts: readonly Omit<NodeFacts, 'configz'>[], revisions: Fleet['revisions']): Questions {
  const findApplied = appliedFinder(revisions);
  const claims = allFacts.flatMap((each) => appliedOn(each, findApplied)?.claims ?? []);
  const specs = [...revisions.values()].map(({ data }) => data.spec);
  return questionsFor(new Set(claims), [...privatePaths(specs)]);
}

export function factsIn(reading: Reading | undefined): Facts | undefined {
  return reading && 'report' in reading ? reading : undefined;
}

/** What the node has committed, which a paused or halted rollout leaves behind the profile's newest revision. */
function appliedOn(
  { node, state, inside }: Omit<NodeFacts, 'configz'>,
  findApplied: ReturnType<typeof appliedFinder>,
): Applied | undefined {
  if (!state && AGENT_LABEL in node.labels) return undefined;
  const machine = factsIn(inside)?.report.machine ?? machineOf(node, node.kubeletVersion ?? DEFAULT_VERSION);
  return findApplied(state?.status?.applied?.profiles ?? [], machine);
}

function doubtsOf(
  { state, inside, probed }: NodeFacts,
  applied: Applied | undefined,
  revisions: Fleet['revisions'],
): string[] {
  const reasons: string[] = [];
  if (!applied) reasons.push('its profiles are unknown, since its NodeState cannot be read');
  else if (!applied.claims) reasons.push('no value names its profile, since the NodeProfileRevisions cannot be read');
  const has = state?.status?.applied?.profiles ?? [];
  const pending = (state?.spec.desired.profiles ?? [])
    .filter(({ name, content }) => !has.some((ref) => ref.name === name && ref.content === content))
    .map((ref) => describeProfileRef(profileRefOf(ref, revisions)));
  if (isChanging(state)) reasons.push('it is in the middle of a change, which may yet be undone');
  else reasons.push(...pending.map((profile) => `it has not taken ${profile}`));
  if (probed && probed !== inside && 'unread' in probed) {
    reasons.push(`only its agent's report was read: ${probed.unread}`);
  }
  return reasons;
}

/** `/configz` is the kubelet's own word, so a report stands in for it only where it cannot be had. */
export function inspectNode({ node, configz, inside }: NodeFacts): Inspected | Unread {
  const facts = factsIn(inside);
  if ('config' in configz) {
    const reading = facts ?? readingOfConfigz(node, configz.config);
    const config = withoutHeader(redactConfig(configz.config));
    return 'unread' in reading ? reading : { node, config, facts: reading };
  }
  if (!facts) return configz;
  const { kubelet, machine } = facts.report;
  // The files of k3s show only a part of what its kubelet has.
  const isInDoubt = kubelet.changedSinceStart.length > 0 || kubelet.writtenSinceStart || kubelet.supervisor;
  if (isInDoubt) return configz;
  return { node, facts, config: layerConfig(kubelet.running, releaseOf(machine.kubeletVersion)).config };
}

function warningsOf({ node, facts }: Inspected): NodeNote[] {
  const { changedSinceStart, writtenSinceStart = [], setAsideBecause } = facts.report.kubelet;
  const reasons = node.isReady ? [] : ['it is not Ready'];
  if (changedSinceStart.length > 0) reasons.push(`${listOf(changedSinceStart)} changed after the kubelet started`);
  if (writtenSinceStart.length > 0) {
    reasons.push(`something wrote to ${listOf(writtenSinceStart)} after the kubelet started`);
  }
  const installed = facts.report.machine.kubeletVersion;
  if (node.kubeletVersion !== undefined && installed !== node.kubeletVersion) {
    reasons.push(
      `it runs kubelet ${formatVersion(node.kubeletVersion)}, but would next start ${formatVersion(installed)}`,
    );
  }
  if (setAsideBecause !== undefined) reasons.push(`nodetailor's settings were set aside: ${setAsideBecause}`);
  const failed = facts.report.platform?.failedTuning ?? [];
  if (failed.length > 0) reasons.push(`it lacks part of its tuning, since ${listOf(failed)} failed`);
  reasons.push(...containerdWarnings(facts.report.containerd));
  return reasons.map((reason) => ({ node: node.name, reason }));
}

/** An upgrade that was only partly checked is not known to be safe. */
export function hasFaults({ unread, upgrade }: Inspection): boolean {
  const { faults = [], partlyChecked = [] } = upgrade ?? {};
  return unread.length > 0 || partlyChecked.length > 0 || faults.some(({ severity }) => severity === 'error');
}
