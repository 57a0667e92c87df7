// The zones that `rollout.topologyKey` divides a profile's nodes into.
import { selectsNode } from '../../k8s/selector.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { closest } from '../../values/wording.ts';
import type { NodeView } from '../objects.ts';

/** A value of the label. The nodes that lack it form one more zone, whose name is empty. */
export type Zone = string;

type Labelled = Pick<NodeView, 'labels'>;

export function zoneOf({ labels }: Labelled, key: string): Zone {
  return Object.hasOwn(labels, key) ? labels[key]! : '';
}

/** As in "zone eu-west-1a" or "rack 7". */
export function describeZone(key: string, zone: Zone): string {
  return zone === '' ? `the nodes without ${key}` : `${key.split('/').at(-1)} ${zone}`;
}

/** A key that no selected node has would put them all into one zone, and protect nothing. */
export function unknownTopologyKey(
  { nodeSelector = {}, rollout }: ProfileSpec,
  nodes: Iterable<Labelled>,
): { message: string; fix: string } | undefined {
  const key = rollout?.topologyKey;
  if (key === undefined) return undefined;
  const otherKeys = new Set<string>();
  for (const node of nodes) {
    if (!selectsNode(nodeSelector, node.labels)) continue;
    if (zoneOf(node, key) !== '') return undefined;
    for (const each of Object.keys(node.labels)) otherKeys.add(each);
  }
  // A pool that is scaled to zero has nothing to judge the key by.
  if (otherKeys.size === 0) return undefined;
  otherKeys.delete(key);
  const meant = [...otherKeys].find((each) => each.endsWith(`/${key}`)) ?? closest(key, otherKeys);
  return {
    message: `None of the selected nodes has a value for the label ${key}, so it cannot tell their zones apart.`,
    fix: meant ? `Did you mean ${meant}?` : 'Label the nodes, or name a label from kubectl get nodes --show-labels.',
  };
}
