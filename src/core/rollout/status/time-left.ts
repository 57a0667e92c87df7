// How far rollouts have got, and when they will end at the pace that their nodes have shown so far.
import { parseTime } from '../../values/time.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { estimateEnd, usualDurationMs, type EstimatedTurn } from './estimate.ts';
import type { Cost } from '../node-state.ts';
import { tookPart, type NodeRolloutStatus } from '../turn/node-status.ts';
import { drainsFirst, maxUnavailableOf } from '../settings.ts';
import { openTurn, resultOf, verifiedAt } from '../turn/turn-state.ts';
import { zoneOf } from '../waits/topology.ts';
import { openingFinder } from '../waits/window-openings.ts';
import { windowOfChange } from '../waits/window.ts';

export function isFinished({ phase }: NodeRolloutStatus): boolean {
  return phase === 'Updated' || phase === 'Kept';
}

export function expectedEnd({ rollout, members, canary }: RolloutBudget, now: number): number {
  const { settings } = rollout;
  const { topologyKey, soakMs, stableForMs } = settings;
  const committed = members.filter(
    (member) => tookPart(member, rollout) && resultOf(member.state)?.outcome === 'committed',
  );
  const measured = meanDurations(committed);
  const openingOf = openingFinder(now);
  const zoneIn = ({ node }: NodeRolloutStatus): string | undefined => topologyKey && zoneOf(node, topologyKey);

  const over = committed.map((member): EstimatedTurn => {
    return { zone: zoneIn(member), startedAt: startOf(member), durationMs: durationOf(member), isOver: true };
  });
  const hasCommitted = new Set(committed);
  const ahead = members
    .filter((member) => !isFinished(member) && !hasCommitted.has(member))
    .map((member): EstimatedTurn => {
      const turn = openTurn(member.state);
      // Until its agent has a plan, the commonest cost is assumed.
      const cost = turn?.cost ?? member.cost ?? 'restart';
      const isOnlyMarks = member.phase !== 'Planning' && member.state?.status?.plan?.changesHost === false;
      const work = { cost, evictsPods: drainsFirst(cost, [settings]), isOnlyMarks };
      return {
        zone: zoneIn(member),
        startedAt: turn && startOf(member),
        durationMs: measured.get(cost) ?? usualDurationMs(work, stableForMs),
        nextOpening: openingOf((moment) => windowOfChange(member, member.desired.hash, moment)),
      };
    });
  const maxUnavailable = maxUnavailableOf(settings, members.length);
  return estimateEnd(
    [...over, ...ahead],
    { canary: canary?.passedAt ? 0 : settings.canary, soakMs, maxUnavailable },
    now,
  );
}

function startOf({ state }: NodeRolloutStatus): number {
  return parseTime(state?.spec.turn?.at);
}

/** A node's own clock may be wrong, so it may only add a little to what the controller's says. */
function durationOf(member: NodeRolloutStatus): number {
  const { state } = member;
  const earliest = Math.max(verifiedAt(state), startOf(member));
  const latest = earliest + (state?.spec.turn?.verifyTimeoutMs ?? 0);
  const reported = parseTime(resultOf(state)?.at);
  return (reported >= earliest && reported <= latest ? reported : earliest) - startOf(member);
}

function meanDurations(committed: readonly NodeRolloutStatus[]): Map<Cost | undefined, number> {
  const totals = new Map<Cost | undefined, { sum: number; count: number }>();
  for (const member of committed) {
    const cost = member.state?.spec.turn?.cost;
    const { sum = 0, count = 0 } = totals.get(cost) ?? {};
    totals.set(cost, { sum: sum + durationOf(member), count: count + 1 });
  }
  return new Map([...totals].map(([cost, { sum, count }]) => [cost, sum / count]));
}
