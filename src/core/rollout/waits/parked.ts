// Whether a rollout has done all that it can, and is unfinished only for nodes that may wait for weeks.
import { selectsNode } from '../../k8s/selector.ts';
import type { Fleet, NodeView, Revision } from '../objects.ts';
import { revisionRefOf } from '../revisions/revisions.ts';

/** Every node that still has to get the newest of these revisions is held, or waits for its pods. */
export function isParked(history: readonly Revision[], { nodes, states }: Fleet): boolean {
  const newest = history.at(-1);
  if (!newest) return false;
  const { name, content } = revisionRefOf(newest);
  let hasParkedNode = false;
  for (const [nodeName, node] of nodes) {
    const state = states.get(nodeName);
    const had = state?.status?.applied?.profiles.find((each) => each.name === name)?.content;
    const isSelected = isSelectedBy(newest, node);
    const isStuck = state?.status?.result?.outcome === 'stuck';
    if (had === (isSelected ? content : undefined) && !(isSelected && isStuck)) continue;
    // Its own labels have brought it into the pool or taken it out, and no revision has.
    const entersOrLeaves = !isSelected || had === undefined;
    if (entersOrLeaves && !isStuck && history.every((each) => isSelectedBy(each, node) === isSelected)) continue;
    if (node.hold === undefined && state?.spec.awaitedPods === undefined) return false;
    hasParkedNode = true;
  }
  return hasParkedNode;
}

function isSelectedBy({ data }: Revision, { labels }: NodeView): boolean {
  return selectsNode(data.spec.nodeSelector ?? {}, labels);
}
