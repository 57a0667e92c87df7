// What follows when a Node that has a profile is deleted: it may come back with our changes, or be replaced without end.
import { compareText } from '../../values/json.ts';
import { formatTime, parseTime } from '../../values/time.ts';
import type { Departure, Fleet, NodeView } from '../objects.ts';
import { selects, type Rollout } from '../rollouts.ts';
import type { DepartedNode } from '../status/status-schema.ts';
import { verifiedAt } from './turn-state.ts';

/** Long enough for the status to be written, even after a few conflicts. */
const REMEMBERED_MS = 60_000;
const MOST_DEPARTED = 100;
/** No agent runs on such a node, so nothing tells when somebody has cleaned it. */
const REPORTED_MS = 7 * 86_400_000;
/** The cluster autoscaler removes an empty node after ten minutes, by default. */
const REMOVED_AS_EMPTY_MS = 30 * 60_000;
/** After this many, no further new node is drained. */
export const MOST_REPLACED = 3;

/** A NodeState is collected with its Node, often before the controller's next pass. So each pass is compared with the last. */
export class DepartureTracker {
  private readonly known = new Map<string, Omit<Departure, 'at'>>();
  private recent: Departure[] = [];

  observe(fleet: Fleet, now: number): Fleet {
    this.recent = this.recent.filter(({ at }) => now - at < REMEMBERED_MS);
    for (const [uid, last] of this.known) {
      if (fleet.nodes.get(last.node.metadata.name)?.metadata.uid === uid) continue;
      this.recent.push({ ...last, at: now });
      this.known.delete(uid);
    }
    for (const [name, state] of fleet.states) {
      const node = fleet.nodes.get(name);
      const isItsState = node !== undefined && state.metadata.ownerReferences?.[0]?.uid === node.metadata.uid;
      if (isItsState) this.known.set(node.metadata.uid, { node, state });
    }
    return { ...fleet, departures: this.recent };
  }
}

/** A machine that an autoscaler removed does not come back, and one that is selected again is looked after. */
export function departedNodes(rollout: Rollout, { nodes, departures = [] }: Fleet, now: number): DepartedNode[] {
  const byName = new Map(rollout.profile.status?.departed?.map((each) => [each.name, each]));
  for (const { node, state, at } of departures) {
    const hadIt = state.status?.applied?.profiles.some(({ name }) => name === rollout.name);
    const { name } = node.metadata;
    if (hadIt && !node.isLeaving) byName.set(name, { name, machine: node.machine, at: formatTime(at) });
  }
  const current = [...byName.values()].flatMap(({ name, machine, at }): DepartedNode[] => {
    const node = nodes.get(name);
    if (!node) return [{ name, machine, at }];
    const isUnattended = node.machine === machine && !selects(rollout, node) && now - node.createdAt < REPORTED_MS;
    return isUnattended ? [{ name, machine, at, returned: true }] : [];
  });
  return current.sort(byImportance).slice(0, MOST_DEPARTED);
}

function byImportance(a: DepartedNode, b: DepartedNode): number {
  const returnedFirst = Number(b.returned ?? false) - Number(a.returned ?? false);
  return returnedFirst || compareText(b.at, a.at) || compareText(a.name, b.name);
}

export function isNewerThanRevision(node: NodeView, { startedAt }: Rollout): boolean {
  return node.createdAt > startedAt;
}

/** The pods of a drained node go to a new one, which then needs a drain, while the first is removed for being empty. */
export function replacedNodes(rollout: Rollout, { departures = [] }: Fleet): string[] {
  const stored = rollout.profile.status?.replaced;
  const names = new Set(stored?.rollout === rollout.id ? stored.nodes : []);
  for (const { node, state, at } of departures) {
    const { turn } = state.spec;
    if (!turn?.clearedAt || turn.skips || turn.gaveUpAt || !turn.rollouts.includes(rollout.id)) continue;
    const isSoonAfter = at - Math.max(parseTime(turn.clearedAt), verifiedAt(state)) < REMOVED_AS_EMPTY_MS;
    if (isSoonAfter && isNewerThanRevision(node, rollout)) names.add(node.metadata.name);
  }
  return [...names].slice(0, MOST_REPLACED);
}
