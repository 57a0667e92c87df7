// Judges a benchmark's controls on nodes, and groups the nodes that come out alike.
import type { AuditedNode } from './audited-node.ts';
import type { BenchmarkName } from './benchmark-names.ts';
import { BENCHMARKS } from './benchmarks.ts';
import { judge, type Judgement, type Result, type Subject } from './judge.ts';
import { KubeletView } from './kubelet-view.ts';

export interface NodeGroup extends Judgement {
  nodes: string[];
}

export interface ControlResult {
  id: string;
  setting: string;
  wanted: string;
  /** The worst on any node. */
  result: Result;
  /** The nodes that have that result. */
  nodes: string[];
  /** Every node, the worst results first. */
  groups: NodeGroup[];
}

export interface Audit {
  benchmark: BenchmarkName;
  nodes: string[];
  controls: ControlResult[];
  /** Nodes whose kubelet was not seen at all. */
  unread: { node: string; reason: string }[];
}

export const WORST_FIRST: readonly Result[] = ['fail', 'unknown', 'manual', 'pass'];

export function auditNodes(nodes: readonly AuditedNode[], benchmark: BenchmarkName): Audit {
  const subjects = nodes.map(subjectOf);
  const controls = Object.entries(BENCHMARKS[benchmark].controls).map(([id, requirement]): ControlResult => {
    const groups = new Map<string, NodeGroup>();
    for (const subject of subjects) {
      const judgement = judge(requirement, subject);
      const key = JSON.stringify(judgement);
      if (!groups.has(key)) groups.set(key, { ...judgement, nodes: [] });
      groups.get(key)?.nodes.push(subject.node.name);
    }
    const sorted = [...groups.values()].sort((a, b) => WORST_FIRST.indexOf(a.result) - WORST_FIRST.indexOf(b.result));
    const result = sorted[0]?.result ?? 'unknown';
    const worst = sorted.flatMap((group) => (group.result === result ? group.nodes : []));
    return { id, setting: requirement.setting, wanted: requirement.wanted, result, nodes: worst, groups: sorted };
  });
  const unread = nodes.flatMap(({ name, kubelet }) =>
    'unseen' in kubelet ? [{ node: name, reason: kubelet.unseen }] : [],
  );
  return { benchmark, nodes: nodes.map(({ name }) => name), controls, unread };
}

export function subjectOf(node: AuditedNode): Subject {
  return { node, kubelet: 'unseen' in node.kubelet ? node.kubelet : new KubeletView(node.kubelet) };
}

/** The nodes on which no control passed or failed. */
export function unjudgedNodes({ nodes, controls }: Audit): string[] {
  const decided = controls.flatMap(({ groups }) => groups.filter(({ result }) => ['pass', 'fail'].includes(result)));
  const judged = new Set(decided.flatMap((group) => group.nodes));
  return nodes.filter((name) => !judged.has(name));
}

/** An audit that saw nothing of a node has not shown it to be hardened. */
export function isSuccess(audit: Audit): boolean {
  const { nodes, controls, unread } = audit;
  const sawEveryNode = nodes.length > 0 && unread.length === 0 && unjudgedNodes(audit).length === 0;
  return sawEveryNode && controls.every(({ result }) => result !== 'fail');
}
