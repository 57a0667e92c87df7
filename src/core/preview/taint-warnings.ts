// Whom the taints of a plan would lock out of its nodes.
import { isDaemon, isRunning, podName, requestOf, staticSourceOf, type Pod } from '../k8s/pods.ts';
import { formatTaint, type Taint } from '../k8s/taint.ts';
import { keepsPodsOff, runsOn, tolerates, type DaemonSet } from '../k8s/tolerations.ts';
import { meantResource } from '../rollout/marks/misspelt-taints.ts';
import { parseQuantity } from '../values/quantity.ts';
import { listOf } from '../values/wording.ts';
import type { SurveyedNode } from '../inspect/node.ts';

/** Part of `plan -o json`, so the names are a public contract. */
export interface TaintWarning {
  kind: 'not-offered' | 'several-resources' | 'no-webhook' | 'daemonsets' | 'staying-pods' | 'not-checked';
  nodes: string[];
  /** All the resources, DaemonSets or pods that it is about. The message may name only some. */
  names: string[];
  message: string;
}

export interface TaintedNode {
  node: SurveyedNode;
  /** The resources that it is to be dedicated to. Empty if the plan has no part in that. */
  dedications: readonly string[];
  /** The taints that it does not have yet, and that keep pods off. */
  added: readonly Taint[];
  /** Those that no drain evicts. */
  pods: readonly Pod[];
}

export interface Surroundings {
  /** The extended resources of all the cluster's nodes. */
  offered: ReadonlySet<string>;
  /** Absent if they may not be listed. */
  daemonSets: readonly DaemonSet[] | undefined;
  /** nodetailor is installed without its webhook, and without the policy that can stand in for it. */
  lacksWebhook: boolean;
}

const NAMES_SHOWN = 10;

export function taintWarnings(nodes: readonly TaintedNode[], surroundings: Surroundings): TaintWarning[] {
  return [
    ...notOffered(nodes, surroundings.offered),
    ...severalResources(nodes),
    ...(surroundings.lacksWebhook ? noWebhook(nodes) : []),
    ...lostDaemonSets(nodes, surroundings.daemonSets),
    ...stayingPods(nodes),
  ];
}

function notOffered(nodes: readonly TaintedNode[], offered: ReadonlySet<string>): TaintWarning[] {
  const meantBy = (key: string): string | undefined => (offered.has(key) ? undefined : meantResource(key, offered));
  // The key of a plain taint need not be a resource, so it counts only if it looks like one.
  const keysOf = ({ dedications, added }: TaintedNode): string[] => [
    ...new Set([...dedications, ...added.map(({ key }) => key).filter(meantBy)]),
  ];
  return [...groupBy(nodes, keysOf)].flatMap(([key, members]): TaintWarning[] => {
    const lacking = members.filter(({ node }) => (parseQuantity(node.allocatable[key] ?? '0') ?? 0n) === 0n);
    if (lacking.length === 0) return [];
    const meant = meantBy(key);
    const fact = lacking.length === members.length ? `No selected node offers ${key}` : `${key} is not offered here`;
    const fix = meant ? `Did you mean ${meant}?` : 'Check its spelling, and that its device plugin runs there.';
    const message = `${fact}, so only pods with a toleration of their own can start. ${fix}`;
    return [{ kind: 'not-offered', nodes: namesOf(lacking), names: [key], message }];
  });
}

function severalResources(nodes: readonly TaintedNode[]): TaintWarning[] {
  const groups = groupBy(nodes, ({ dedications }) => (dedications.length > 1 ? [dedications.join()] : []));
  return [...groups].map(([key, members]) => {
    const names = key.split(',');
    const all = names.length === 2 ? 'both' : 'all of';
    const message = `A pod must ask for ${all} ${listOf(names)}: each is a taint, and one that asks for only one stays Pending.`;
    return { kind: 'several-resources', nodes: namesOf(members), names, message };
  });
}

function noWebhook(nodes: readonly TaintedNode[]): TaintWarning[] {
  return [...groupBy(nodes, ({ dedications }) => dedications)].map(([key, members]) => ({
    kind: 'no-webhook',
    nodes: namesOf(members),
    names: [key],
    message: `The webhook is not installed, so nodetailor adds no toleration to pods that ask for ${key}. Unless something else does, run: nodetailor install --webhook`,
  }));
}

/** The DaemonSet controller goes by the template, so the webhook cannot help. */
function lostDaemonSets(nodes: readonly TaintedNode[], daemonSets: Surroundings['daemonSets']): TaintWarning[] {
  const tainted = nodes.filter(({ added }) => added.length > 0);
  if (tainted.length === 0) return [];
  if (!daemonSets) {
    const message = 'The DaemonSets that would lose these nodes are not known: that needs the permission to list them.';
    return [{ kind: 'not-checked', nodes: namesOf(tainted), names: [], message }];
  }
  return daemonSets.flatMap((daemonSet): TaintWarning[] => {
    const { metadata, spec } = daemonSet;
    const barring = ({ added }: TaintedNode): Taint[] => added.filter((taint) => !tolerates(spec.template.spec, taint));
    const lost = tainted.filter((each) => barring(each).length > 0 && runsOn(daemonSet, each.node));
    if (lost.length === 0) return [];
    const taints = lost.flatMap(barring);
    const name = `${metadata.namespace}/${metadata.name}`;
    const effect = taints.some((taint) => taint.effect === 'NoExecute')
      ? 'its pods there are evicted'
      : 'its pods there keep running, but are never replaced';
    const fix = `Give it a toleration for ${listOf([...new Set(taints.map(formatTaint))])}.`;
    const message = `The DaemonSet ${name} would lose ${lost.length === 1 ? 'this node' : 'these nodes'}: ${effect}. ${fix}`;
    return [{ kind: 'daemonsets', nodes: namesOf(lost), names: [name], message }];
  });
}

function stayingPods(nodes: readonly TaintedNode[]): TaintWarning[] {
  const staying = nodes
    .map((each) => ({ ...each, pods: each.pods.filter((pod) => staysUninvited(pod, each)) }))
    .filter(({ pods }) => pods.length > 0);
  const names = staying.flatMap(({ pods }) => pods.map(podName));
  if (names.length === 0) return [];
  const shown = names.slice(0, NAMES_SHOWN);
  if (names.length > NAMES_SHOWN) shown.push(`${names.length - NAMES_SHOWN} more`);
  const message = `NoSchedule evicts nothing, so these pods stay, and their replacements must go elsewhere: ${listOf(shown)}.`;
  return [{ kind: 'staying-pods', nodes: namesOf(staying), names, message }];
}

function staysUninvited(pod: Pod, { added, dedications }: TaintedNode): boolean {
  if (!isRunning(pod) || isDaemon(pod) || staticSourceOf(pod) !== undefined) return false;
  // The webhook gives the toleration to such a pod's replacement.
  const isInvited = ({ key, effect }: Taint): boolean =>
    effect === 'NoSchedule' && dedications.includes(key) && requestOf(pod, key) > 0n;
  const barring = added.filter((taint) => !tolerates(pod.spec, taint) && !isInvited(taint));
  return barring.length > 0 && barring.every(({ effect }) => effect === 'NoSchedule');
}

/** The taints of `wanted` that would keep pods off the node, and that it does not have with that value. */
export function addedTaints({ taints }: SurveyedNode, wanted: readonly Taint[]): Taint[] {
  const present = new Set(taints.map(formatTaint));
  return wanted.filter((taint) => keepsPodsOff(taint) && !present.has(formatTaint(taint)));
}

function groupBy(
  nodes: readonly TaintedNode[],
  keysOf: (node: TaintedNode) => readonly string[],
): Map<string, TaintedNode[]> {
  const groups = new Map<string, TaintedNode[]>();
  for (const node of nodes) {
    for (const key of keysOf(node)) {
      const members = groups.get(key) ?? [];
      members.push(node);
      groups.set(key, members);
    }
  }
  return groups;
}

function namesOf(nodes: readonly TaintedNode[]): string[] {
  return nodes.map(({ node }) => node.name);
}
