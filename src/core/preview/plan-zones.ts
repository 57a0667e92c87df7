// The order in which a plan's nodes change under `rollout.topologyKey`.
import type { NodeView } from '../rollout/objects.ts';
import { zoneOf, type Zone } from '../rollout/waits/topology.ts';

export interface PlannedZones {
  topologyKey: string;
  /** In order. `name` is empty for the nodes that lack the label. */
  zones: { name: Zone; nodes: string[] }[];
}

/** Each zone goes when its first node in the queue would have. */
export function byZone(queue: readonly NodeView[], topologyKey: string): PlannedZones {
  const zones = new Map<Zone, string[]>();
  for (const node of queue) {
    const zone = zoneOf(node, topologyKey);
    if (!zones.has(zone)) zones.set(zone, []);
    zones.get(zone)!.push(node.metadata.name);
  }
  return { topologyKey, zones: [...zones].map(([name, nodes]) => ({ name, nodes })) };
}
