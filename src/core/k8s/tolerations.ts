// Which taints a pod tolerates, and on which nodes a DaemonSet runs.
import { matchesLabels, type Labels, type LabelSelector } from './selector.ts';
import type { Taint } from './taint.ts';

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

type Term = LabelSelector & { matchFields?: LabelSelector['matchExpressions'] };

/** The parts of a pod's spec that decide where it may run. */
interface Placement {
  nodeName?: string;
  nodeSelector?: Labels;
  tolerations?: Toleration[];
  affinity?: { nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: Term[] } } };
}

export interface DaemonSet {
  metadata: { name: string; namespace: string };
  spec: { template: { spec: Placement } };
}

/** These pass with a node's condition, and the DaemonSet controller adds tolerations for them. */
const CONDITION_PREFIX = 'node.kubernetes.io/';

export function tolerates({ tolerations = [] }: Pick<Placement, 'tolerations'>, taint: Taint): boolean {
  return tolerations.some(({ key, operator, value = '', effect }) => {
    if (effect && effect !== taint.effect) return false;
    if (key && key !== taint.key) return false;
    return operator === 'Exists' || value === (taint.value ?? '');
  });
}

export function keepsPodsOff({ effect }: Taint): boolean {
  return effect !== 'PreferNoSchedule';
}

export function runsOn(
  { spec: { template } }: DaemonSet,
  { name, labels, taints }: { name: string; labels: Labels; taints: readonly Taint[] },
): boolean {
  const { nodeName, nodeSelector, affinity } = template.spec;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const holds = (term: Term): boolean =>
    matchesLabels(term, labels) && matchesLabels({ matchExpressions: term.matchFields }, { 'metadata.name': name });
  const lasting = taints.filter((taint) => keepsPodsOff(taint) && !taint.key.startsWith(CONDITION_PREFIX));
  return (
    (!nodeName || nodeName === name) &&
    matchesLabels({ matchLabels: nodeSelector }, labels) &&
    (terms?.some(holds) ?? true) &&
    lasting.every((taint) => tolerates(template.spec, taint))
  );
}
