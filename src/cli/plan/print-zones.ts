// The order of a plan's zones, in words.
import type { PlannedProfile } from '../../core/preview/plan-types.ts';
import { plural } from '../../core/values/wording.ts';
import { someNames } from '../inspect/wording.ts';

const ZONES_SHOWN = 8;

export function zoneLines({ topologyKey, zones = [] }: PlannedProfile['order']): string[] {
  if (topologyKey === undefined) return [];
  const steps = zones
    .slice(0, ZONES_SHOWN)
    .map(({ name, nodes }) => `${name || 'no label'} (${plural(nodes.length, 'node')})`);
  if (zones.length > ZONES_SHOWN) steps.push(`${zones.length - ZONES_SHOWN} more`);
  const lines = [`One ${topologyKey} at a time: ${steps.join(', then ')}.`];
  const unlabelled = zones.find(({ name }) => name === '');
  if (unlabelled) {
    lines.push(`Nodes without that label may change together, wherever they are: ${someNames(unlabelled.nodes)}.`);
  }
  return lines;
}
