// Rules about maintenance windows that their schema cannot state.
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { closestTimeZone, isTimeZone } from '../values/time-zone.ts';
import { show } from '../values/wording.ts';
import type { ProfileSpec } from './schema.ts';
import { MINUTES_PER_DAY, parseTimeOfDay } from './window-schema.ts';

export function* checkWindows(spec: Located<ProfileSpec>): Iterable<Diagnostic> {
  for (const [index, { start, end, timeZone }] of (spec.value.rollout?.windows ?? []).entries()) {
    const invalid = (field: string, value: string, problem: string, fix: string): Diagnostic => {
      const at = spec.at(['rollout', 'windows', index, field]);
      return diagnose('invalid-value', at, `${at.path} is ${show(value)}, ${problem}.`, fix);
    };
    if (parseTimeOfDay(start) === MINUTES_PER_DAY) {
      yield invalid('start', start, 'when the day is over', 'Write "00:00", and name the next day in days.');
    } else if (parseTimeOfDay(start) === parseTimeOfDay(end)) {
      const fix = 'Change the end. For a whole day, write start: "00:00" and end: "24:00".';
      yield invalid('end', end, 'the same as the start, so the window has no length', fix);
    }
    if (timeZone !== undefined && !isTimeZone(timeZone)) {
      const meant = closestTimeZone(timeZone);
      const fix = meant
        ? `Did you mean ${meant}?`
        : 'Write an IANA name such as Europe/Berlin, America/New_York or UTC, not an abbreviation or an offset.';
      yield invalid('timeZone', timeZone, 'which is not a known time zone', fix);
    }
  }
}
