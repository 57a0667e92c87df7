// Whether the windows of a node's profiles are all open, and when that next changes.
import type { WindowSpec } from '../../profile/window-schema.ts';
import { isTimeZone } from '../../values/time-zone.ts';
import { formatTime } from '../../values/time.ts';
import { listOf } from '../../values/wording.ts';
import type { Rollout } from '../rollouts.ts';
import { commonPeriods, formatWallTime, horizonAt, openPeriods, WEEKS_AHEAD } from './window-periods.ts';

export interface WindowState {
  isOpen: boolean;
  /** When it next closes, or opens. Absent if that is not in sight. */
  changesAt: number | undefined;
  /** When it last closed, if that was lately. */
  closedAt: number | undefined;
  /** It stays the same until `changesAt`, so a status that quotes it needs no write. */
  message: string;
}

/** A window as `-o json` shows it. */
export interface WindowOverview {
  open: boolean;
  /** Absent while it is open, and if it never opens. */
  opensAt?: string | undefined;
  /** Absent while it is closed, and if it never closes. */
  closesAt?: string | undefined;
  message: string;
}

/** Each decision has rollouts of its own, and most of its nodes share a few sets of them. */
const remembered = new WeakMap<Rollout, Map<string, WindowState>>();

/** `undefined` if none of the rollouts has windows. */
export function windowStateOf(rollouts: readonly Rollout[], now: number): WindowState | undefined {
  const bound = rollouts.filter(windowsOf);
  const [first] = bound;
  if (!first) return undefined;
  const states = remembered.get(first) ?? new Map<string, WindowState>();
  const key = `${now} ${bound.map(({ name }) => name).join()}`;
  const state = states.get(key) ?? stateOf([...new Set(bound)], now);
  remembered.set(first, states.set(key, state));
  return state;
}

/** When any of their windows next opens or closes. */
export function nextWindowChange(rollouts: readonly Rollout[], now: number): number {
  return Math.min(...rollouts.map((rollout) => windowStateOf([rollout], now)?.changesAt ?? Infinity));
}

export function windowOverview({ isOpen, changesAt, message }: WindowState): WindowOverview {
  const moment = changesAt === undefined ? undefined : formatTime(changesAt);
  return { open: isOpen, ...(isOpen ? { closesAt: moment } : { opensAt: moment }), message };
}

function windowsOf({ profile }: Rollout): WindowSpec[] | undefined {
  return profile.spec?.rollout?.windows;
}

function stateOf(rollouts: readonly Rollout[], now: number): WindowState {
  const periods = rollouts.map((rollout) => openPeriods(windowsOf(rollout)!, now)).reduce(commonPeriods);
  const next = periods.find(({ to }) => to > now);
  const closedAt = periods.findLast(({ to }) => to <= now)?.to;
  if (!next) return { isOpen: false, changesAt: undefined, closedAt, message: whyNeverOpen(rollouts, now) };

  const names = listOf(rollouts.map(({ name }) => name));
  const subject = rollouts.length > 1 ? `window that ${names} share` : `window of ${names}`;
  const zone = shownZone(rollouts);
  if (next.from > now) {
    const message = `the next ${subject} opens ${formatWallTime(next.from, zone)}`;
    return { isOpen: false, changesAt: next.from, closedAt, message };
  }
  const changesAt = next.to < horizonAt(now).to ? next.to : undefined;
  const until = changesAt === undefined ? '' : ` until ${formatWallTime(changesAt, zone)}`;
  return { isOpen: true, changesAt, closedAt, message: `the ${subject} is open${until}` };
}

function whyNeverOpen(rollouts: readonly Rollout[], now: number): string {
  const unreadable = rollouts.find((rollout) => openPeriods(windowsOf(rollout)!, now).length === 0);
  if (unreadable) return `${unreadable.name} has no valid window`;
  return `the windows of ${listOf(rollouts.map(({ name }) => name))} do not overlap in the next ${WEEKS_AHEAD} weeks`;
}

/** The windows' own zone, if they agree on one. */
function shownZone(rollouts: readonly Rollout[]): string {
  const zones = new Set(rollouts.flatMap((rollout) => windowsOf(rollout)!.map(({ timeZone = 'UTC' }) => timeZone)));
  const [zone = 'UTC'] = zones;
  return zones.size === 1 && isTimeZone(zone) ? zone : 'UTC';
}
