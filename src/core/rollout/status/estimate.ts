// When a rollout will end if nothing fails: its queue, played through with the usual time for each turn.
import type { Cost } from '../node-state.ts';

/** From a turn to its result, without `stableFor`: the test pods, the change and the checks. */
const CHANGE_MS = 5000;
/** A pod's default grace period. */
const DRAIN_MS = 30_000;
const REBOOT_MS = 120_000;
/** A turn that has outlasted its estimate is still not over. */
const LEAST_REMAINING_MS = 2000;

export interface EstimatedTurn {
  durationMs: number;
  /** Turns of different zones do not overlap. */
  zone?: string | undefined;
  /** Of a turn that has begun. */
  startedAt?: number | undefined;
  isOver?: boolean;
  /** The first moment, from this one on, at which its windows let it start. */
  nextOpening?: ((moment: number) => number | undefined) | undefined;
}

export interface Pace {
  canary: number;
  soakMs: number;
  maxUnavailable: number;
}

export interface Work {
  cost: Cost;
  evictsPods: boolean;
  /** Only labels or taints change, so there is nothing to watch. */
  isOnlyMarks: boolean;
}

export function usualDurationMs({ cost, evictsPods, isOnlyMarks }: Work, stableForMs: number): number {
  return (
    CHANGE_MS + (isOnlyMarks ? 0 : stableForMs) + (evictsPods ? DRAIN_MS : 0) + (cost === 'reboot' ? REBOOT_MS : 0)
  );
}

/** `turns` are in the order of the queue. It is `Infinity` if the windows of one never open. */
export function estimateEnd(turns: readonly EstimatedTurn[], pace: Pace, now: number): number {
  /** When each of the turns that are under way ends, earliest first. */
  const ends: number[] = [];
  let [earliest, last] = [now, -Infinity];
  let zone: string | undefined;
  for (const [index, turn] of inOrder(turns).entries()) {
    const { startedAt, durationMs, isOver, nextOpening } = turn;
    if (index > 0 && index === pace.canary) earliest = Math.max(earliest, last + pace.soakMs);
    if (index > 0 && turn.zone !== zone && startedAt === undefined) earliest = Math.max(earliest, last);
    zone = turn.zone;

    let end: number;
    if (startedAt === undefined) {
      while (ends.length >= pace.maxUnavailable) earliest = Math.max(earliest, ends.shift()!);
      earliest = nextOpening ? (nextOpening(earliest) ?? Infinity) : earliest;
      if (earliest === Infinity) return Infinity;
      end = earliest + durationMs;
    } else {
      end = isOver ? startedAt + durationMs : Math.max(startedAt + durationMs, now + LEAST_REMAINING_MS);
    }
    if (!isOver) ends.splice(ends.findLastIndex((other) => other <= end) + 1, 0, end);
    last = Math.max(last, end);
  }
  return Math.max(last, now);
}

/** Those that have begun come first. The others go zone by zone, starting with the zone that began last. */
function inOrder(turns: readonly EstimatedTurn[]): EstimatedTurn[] {
  const begun = turns.filter(({ startedAt }) => startedAt !== undefined).sort((a, b) => a.startedAt! - b.startedAt!);
  const byZone = new Map<string | undefined, EstimatedTurn[]>([[begun.at(-1)?.zone, []]]);
  if (begun.length === 0) byZone.clear();
  for (const turn of turns.filter(({ startedAt }) => startedAt === undefined)) {
    if (!byZone.has(turn.zone)) byZone.set(turn.zone, []);
    byZone.get(turn.zone)!.push(turn);
  }
  return [...begun, ...[...byZone.values()].flat()];
}
