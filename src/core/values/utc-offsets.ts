// A time zone's offsets from UTC. The only module that loads Temporal, which `check` does not need.
import * as Instant from 'temporal-polyfill/fns/Instant';
import * as ZonedDateTime from 'temporal-polyfill/fns/ZonedDateTime';

/** From one moment up to, but without, another. */
export interface Period {
  from: number;
  to: number;
}

const NANOSECONDS_PER_MS = 1e6;

/** The period, cut wherever the zone's clocks are put forward or back. */
export function offsetsDuring({ from, to }: Period, timeZone: string): (Period & { offsetMs: number })[] {
  const stretches = [];
  for (let start = from; start < to;) {
    const zoned = Instant.toZonedDateTimeISO(Instant.fromEpochMilliseconds(start), timeZone);
    const end = Math.min(to, ZonedDateTime.getTimeZoneTransition(zoned, 'next')?.epochMilliseconds ?? to);
    stretches.push({ from: start, to: end, offsetMs: ZonedDateTime.offsetNanoseconds(zoned) / NANOSECONDS_PER_MS });
    start = end;
  }
  return stretches;
}
