// What a profile's status says of the zone that it is in. The turns alone would not do, since a restored node loses its NodeState.
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Rollout } from '../rollouts.ts';
import type { ProfileStatus } from '../status/status-schema.ts';
import { openTurn } from '../turn/turn-state.ts';
import { describeZone, zoneOf } from './topology.ts';

export function zoneRecordOf(rollout: Rollout, members: readonly NodeRolloutStatus[]): ProfileStatus['zone'] {
  const key = rollout.settings.topologyKey;
  if (key === undefined) return undefined;
  const stored = rollout.profile.status?.zone;
  const kept = stored?.rollout === rollout.id ? stored : undefined;
  for (const { node, state } of members) {
    const turn = openTurn(state);
    if (!turn || turn.skips || !turn.rollouts.includes(rollout.id)) continue;
    const name = zoneOf(node, key);
    return name === kept?.name ? kept : { rollout: rollout.id, name, since: turn.at };
  }
  return kept;
}

/** For the message of the condition Progressing. */
export function zoneActivity(rollout: Rollout, members: readonly NodeRolloutStatus[]): string {
  const record = zoneRecordOf(rollout, members);
  return record ? `; at ${describeZone(rollout.settings.topologyKey ?? '', record.name)}` : '';
}
