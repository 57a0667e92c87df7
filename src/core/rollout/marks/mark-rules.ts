// What labels and taints mean for a node's change: a label may rule it out, and a taint may call for a drain.
import type { Pod } from '../../k8s/pods.ts';
import { requirementsOf, selectsNode, type Labels } from '../../k8s/selector.ts';
import { formatTaint, type Taint } from '../../k8s/taint.ts';
import { tolerates } from '../../k8s/tolerations.ts';
import type { Marks } from '../../profile/node-marks.ts';
import { own } from '../../values/json.ts';
import { listOf } from '../../values/wording.ts';
import { withMarks } from './marked-node.ts';
import type { Cost } from '../node-state.ts';
import type { MarkedNode } from './owned-marks.ts';
import type { Rollout } from '../rollouts.ts';

/** Why the labels must not go from `before` to `after`. Profiles would otherwise set each other off, perhaps for ever. */
export function selectionRefusal(before: Labels, after: Labels, rollouts: readonly Rollout[]): string | undefined {
  if (before === after) return undefined;
  for (const { name, revision, isDeleting } of rollouts) {
    if (!revision || isDeleting) continue;
    const selector = revision.data.spec.nodeSelector ?? {};
    const isSelected = selectsNode(selector, after);
    if (isSelected === selectsNode(selector, before)) continue;
    const changed = Object.keys({ ...before, ...after }).filter((key) => own(before, key) !== own(after, key));
    const named = changed.filter((key) => requirementsOf(selector).some((requirement) => requirement.key === key));
    const effect = `${name} would ${isSelected ? 'begin' : 'cease'} to select this node`;
    const fix = `Set such a label with kubectl label, or have ${name} select by one that no profile sets`;
    return `The label ${listOf(named.length > 0 ? named : changed)} would change which profiles select the node: ${effect}. ${fix}.`;
  }
  return undefined;
}

/** The NoExecute taints that the node would get, and does not have. */
export function evictingTaints(node: MarkedNode, marks: Marks): Taint[] {
  const after = withMarks(node, marks).taints;
  return after.filter((taint) => taint.effect === 'NoExecute' && !node.taints.includes(taint));
}

export function evictionReasons(taints: readonly Taint[]): string[] {
  return taints.map((taint) => `the taint ${formatTaint(taint)} evicts the pods that do not tolerate it`);
}

/** The taints that a drain is for, if it is for nothing else. `hostCost` is that of the rest of the change. */
export function soleCauseOfDrain(evicting: Taint[], hostCost: Cost): Taint[] | undefined {
  return evicting.length > 0 && hostCost === 'none' ? evicting : undefined;
}

/** A drain that is only for `taints` spares the pods that they would let stay for good. */
export function podsToDrain(pods: readonly Pod[], taints: readonly Taint[] | undefined): readonly Pod[] {
  if (!taints) return pods;
  return pods.filter(({ spec }) => {
    const tolerations = (spec.tolerations ?? []).filter((each) => !('tolerationSeconds' in each));
    return !taints.every((taint) => tolerates({ tolerations }, taint));
  });
}
