// One zone at a time. Which zone that is follows from the nodes' turns and the profile's status, so a restart loses nothing.
import { parseTime } from '../../values/time.ts';
import type { Blocker } from '../start/blocker.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { isChanging } from '../start/max-unavailable.ts';
import { skipsOf } from '../start/new-turn.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Rollout } from '../rollouts.ts';
import { isOverdue, isRepairTurn, openTurn } from '../turn/turn-state.ts';
import { describeZone, zoneOf, type Zone } from './topology.ts';

/** Where a profile that has a `topologyKey` stands. */
export interface ZoneState {
  rollout: Rollout;
  key: string;
  /** The zones in which a node is changing. Only a new key or label makes that more than one. */
  changing: Zone[];
  /** The zone whose nodes are next. */
  open: Zone | undefined;
}

/** Why a waiting node could not start, if these were the only zones that count. */
type BlockerOf = (nodeStatus: NodeRolloutStatus, zones: readonly ZoneState[]) => Blocker | undefined;

/** These waits are the rollout's own pace. A node that waits for anything else is passed over. */
const PACING: readonly Blocker['reason'][] = [
  'Budget',
  'Canary',
  'Soak',
  'AwaitingPlans',
  'ControlPlaneBusy',
  'ReadingGates',
];
/** How long a zone that has begun stays open for an agent's plan. */
const PLANNING_MS = 120_000;

/** A start rule. Every profile of the node counts, also one that is not the cause of its change. */
export function zoneIsNotOpen(input: {
  nodeStatus: NodeRolloutStatus;
  zones: readonly ZoneState[];
}): Blocker | undefined {
  if (input.zones.length === 0 || !needsOpenZone(input.nodeStatus)) return undefined;
  const { node, awaiting, governing } = input.nodeStatus;
  for (const { rollout, key, changing, open } of input.zones) {
    if (!awaiting.includes(rollout)) continue;
    const own = zoneOf(node, key);
    const other = [...changing, open].find((zone) => zone !== undefined && zone !== own);
    if (other === undefined) continue;
    const cause = governing.includes(rollout) ? '' : `, since ${rollout.name} sets rollout.topologyKey`;
    return { reason: 'Zone', message: `waiting for ${describeZone(key, other)}${cause}` };
  }
  return undefined;
}

/** Only what is changing, for a repair of drift, which is no part of any zone's turn. */
export function changingZones(budgets: readonly RolloutBudget[], now: number): ZoneState[] {
  return budgets.flatMap(({ rollout, members }) => {
    const key = rollout.settings.topologyKey;
    if (key === undefined) return [];
    const changing = members.filter((member) => disturbsItsZone(member, now)).map(({ node }) => zoneOf(node, key));
    return [{ rollout, key, changing: [...new Set(changing)], open: undefined }];
  });
}

function disturbsItsZone(member: NodeRolloutStatus, now: number): boolean {
  const turn = openTurn(member.state);
  if (turn?.skips === 'joining') return false;
  // A repair may be why its node is down.
  if (isRepairTurn(turn) && !turn?.skips) return !isOverdue(member.state, now);
  return isChanging(member, now);
}

/**
 * `queue` is the waiting nodes, in order. Profiles choose one after the other, each among the nodes that the earlier
 * choices let start, so that two which share nodes never wait for each other.
 */
export function openZones(
  budgets: readonly RolloutBudget[],
  queue: readonly NodeRolloutStatus[],
  blockerOf: BlockerOf,
  now: number,
): ZoneState[] {
  const choices = changingZones(budgets, now).map((zones) => {
    const { members } = budgets.find(({ rollout }) => rollout === zones.rollout)!;
    const waiting = queue.filter(({ awaiting }) => awaiting.includes(zones.rollout));
    const visits = lastVisits(zones, members);
    return { zones, members, waiting, visits, visitedAt: Math.max(0, ...visits.values()) };
  });
  choices.sort((a, b) => b.visitedAt - a.visitedAt);

  const chosen: ZoneState[] = [];
  const keepsZoneOpen = (nodeStatus: NodeRolloutStatus): boolean => {
    if (!needsOpenZone(nodeStatus)) return false;
    const blocker = blockerOf(nodeStatus, chosen);
    return blocker === undefined || PACING.includes(blocker.reason);
  };
  for (const { zones, members, waiting, visits, visitedAt } of choices) {
    const { key } = zones;
    // The zone of the latest turn, then those not yet begun, and last the nodes that were passed over.
    const rankOf = (zone: Zone): number => (visits.get(zone) === visitedAt ? -1 : (visits.get(zone) ?? 0));
    const planning = members.find((member) => isAboutToWait(member, now) && rankOf(zoneOf(member.node, key)) < 0);
    const ranked = waiting.map((nodeStatus) => ({ nodeStatus, rank: rankOf(zoneOf(nodeStatus.node, key)) }));
    const next = ranked.sort((a, b) => a.rank - b.rank).find(({ nodeStatus }) => keepsZoneOpen(nodeStatus));
    const leader = next && (planning ?? next.nodeStatus);
    chosen.push({ ...zones, changing: [], open: leader && zoneOf(leader.node, key) });
  }
  return chosen.map(({ open }, index) => ({ ...choices[index]!.zones, open }));
}

/** A node that is joining, or is down already, takes nothing away from its zone. */
function needsOpenZone(nodeStatus: NodeRolloutStatus): boolean {
  return skipsOf(nodeStatus) === undefined;
}

/** When each zone last had a turn, in one of the rollouts that nodes are waiting for. */
function lastVisits({ key, rollout }: ZoneState, members: readonly NodeRolloutStatus[]): Map<Zone, number> {
  const waiting = members.filter(({ phase, node }) => phase === 'Waiting' || (phase === 'Planning' && node.isReady));
  const underWay = new Set(waiting.flatMap(({ governing }) => governing.map(({ id }) => id)));
  const visits = new Map<Zone, number>();
  const record = rollout.profile.status?.zone;
  if (record && underWay.has(record.rollout)) visits.set(record.name, parseTime(record.since));
  for (const { node, state } of members) {
    const turn = state?.spec.turn;
    if (!turn || turn.skips || !turn.rollouts.some((id) => underWay.has(id))) continue;
    const zone = zoneOf(node, key);
    visits.set(zone, Math.max(visits.get(zone) ?? 0, parseTime(turn.at)));
  }
  return visits;
}

function isAboutToWait({ phase, node, state, desired, isJoining }: NodeRolloutStatus, now: number): boolean {
  if (phase !== 'Planning' || !node.isReady || isJoining || !state) return false;
  return state.spec.desired.hash !== desired.hash || now < parseTime(state.spec.desired.at) + PLANNING_MS;
}
