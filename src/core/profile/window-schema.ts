// The schema of a maintenance window, and how its days and times are read.
import * as z from 'zod';
import { checkedText } from './schema-parts.ts';

const DAY_NAMES = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const SHORTEST_DAY_NAME = 3;
export const MINUTES_PER_DAY = 24 * 60;

/** 0 for Sunday. A name may be in any case, and cut short after three letters. */
export function parseDay(text: string): number | undefined {
  const index = DAY_NAMES.findIndex((name) => name.startsWith(text.toLowerCase()));
  return index >= 0 && text.length >= SHORTEST_DAY_NAME ? index : undefined;
}

/** Minutes since midnight, up to `24:00`. */
export function parseTimeOfDay(text: string): number | undefined {
  const match = /^(\d\d?):([0-5]\d)(:00)?$/.exec(text);
  if (!match) return undefined;
  const minutes = Number(match[1]) * 60 + Number(match[2]);
  return minutes <= MINUTES_PER_DAY ? minutes : undefined;
}

const day = checkedText(
  (text) => parseDay(text) !== undefined,
  'a day of the week',
  'List each day on its own, as in [Mon, Tue, Wed].',
);

const timeOfDay = checkedText(
  (text) => parseTimeOfDay(text) !== undefined,
  'a time of day',
  'Write hours and minutes on the 24-hour clock, such as "22:30". Without the quotes, some YAML tools turn that into 1350.',
);

export const windowSchema = z.strictObject({
  days: z.array(day).min(1).optional().describe('The days on which it opens, such as [Sat, Sun]. Default: every day.'),
  start: timeOfDay.describe('When it opens, such as "22:30".'),
  end: timeOfDay.describe('When it closes. An end before the start is on the next day. "24:00" is midnight.'),
  timeZone: z.string().optional().describe('An IANA time zone, such as Europe/Berlin. Default: UTC.'),
});

export type WindowSpec = z.infer<typeof windowSchema>;
