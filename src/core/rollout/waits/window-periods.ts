// When maintenance windows are open: whenever the clock on the wall in their time zone shows a time inside one.
import { MINUTES_PER_DAY, parseDay, parseTimeOfDay, type WindowSpec } from '../../profile/window-schema.ts';
import { isTimeZone } from '../../values/time-zone.ts';
import { formatTime } from '../../values/time.ts';
import { offsetsDuring, type Period } from '../../values/utc-offsets.ts';

const MINUTE_MS = 60_000;
const DAY_MS = MINUTES_PER_DAY * MINUTE_MS;
const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];
/** Of 1 January 1970. */
const FIRST_WEEKDAY = 4;
/** A weekly window may be skipped once, when the clocks go forward. */
export const WEEKS_AHEAD = 3;

/** From yesterday on. It moves once a day, so that what is worked out for it can be remembered. */
export function horizonAt(now: number): Period {
  const today = Math.floor(now / DAY_MS);
  return { from: (today - 1) * DAY_MS, to: (today + 1 + 7 * WEEKS_AHEAD) * DAY_MS };
}

const remembered = new WeakMap<readonly WindowSpec[], { from: number; periods: Period[] }>();

/** In order, and with gaps between them. A window that cannot be read never opens. */
export function openPeriods(windows: readonly WindowSpec[], now: number): Period[] {
  const horizon = horizonAt(now);
  const known = remembered.get(windows);
  if (known?.from === horizon.from) return known.periods;
  const periods = joined(windows.flatMap((window) => periodsOf(window, horizon)));
  remembered.set(windows, { from: horizon.from, periods });
  return periods;
}

function periodsOf({ days, start, end, timeZone = 'UTC' }: WindowSpec, horizon: Period): Period[] {
  const [opens, closes] = [parseTimeOfDay(start), parseTimeOfDay(end)];
  if (opens === undefined || closes === undefined || !isTimeZone(timeZone)) return [];
  const lengthMs = (closes - opens + (closes < opens ? MINUTES_PER_DAY : 0)) * MINUTE_MS;
  const weekdays = days?.map(parseDay);

  const periods: Period[] = [];
  for (const { from, to, offsetMs } of offsetsDuring(horizon, timeZone)) {
    // The window of the day before may still be open.
    for (let day = Math.floor((from + offsetMs) / DAY_MS) - 1; day * DAY_MS < to + offsetMs; day++) {
      if (weekdays && !weekdays.includes(weekdayOf(day))) continue;
      const opensAt = day * DAY_MS + opens * MINUTE_MS - offsetMs;
      periods.push({ from: Math.max(from, opensAt), to: Math.min(to, opensAt + lengthMs) });
    }
  }
  return periods.filter(({ from, to }) => from < to);
}

function weekdayOf(day: number): number {
  return (day + FIRST_WEEKDAY) % WEEKDAYS.length;
}

function joined(periods: readonly Period[]): Period[] {
  const result: Period[] = [];
  for (const period of periods.toSorted((a, b) => a.from - b.from)) {
    const last = result.at(-1);
    if (last && period.from <= last.to) last.to = Math.max(last.to, period.to);
    else result.push({ ...period });
  }
  return result;
}

export function commonPeriods(some: readonly Period[], others: readonly Period[]): Period[] {
  return some
    .flatMap((a) => others.map((b) => ({ from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) })))
    .filter(({ from, to }) => from < to);
}

/** Such as `Sat 2030-01-05 02:00 Europe/Berlin`. */
export function formatWallTime(moment: number, timeZone: string): string {
  const wall = moment + offsetsDuring({ from: moment, to: moment + 1 }, timeZone)[0]!.offsetMs;
  const dateAndTime = formatTime(wall).slice(0, 'YYYY-MM-DDThh:mm'.length).replace('T', ' ');
  return `${WEEKDAYS[weekdayOf(Math.floor(wall / DAY_MS))]} ${dateAndTime} ${timeZone}`;
}
