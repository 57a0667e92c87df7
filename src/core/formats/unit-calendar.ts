// Whether a timer's OnCalendar has the shape of a calendar event. It does not compare numbers with their ranges.

const SHORTHAND = /^(minutely|hourly|daily|weekly|monthly|quarterly|yearly|(semi-?|bi-?)?ann?ually)$/i;
const WEEKDAY = '(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?';
const WEEKDAYS = new RegExp(`^${WEEKDAY}(?:(?:,|-|\\.\\.)${WEEKDAY})*,?$`, 'i');
const VALUES = String.raw`(?:\*|\d[\d.,/]*)`;
const DATE = new RegExp(`^(?:${VALUES}-)?${VALUES}[-~]${VALUES}$`);
const TIME = new RegExp(`^${VALUES}:${VALUES}(?::${VALUES})?$`);
const EPOCH_SECONDS = /^@\d+$/;
/** The zones that exist are the node's. */
const TIME_ZONE = /^(?:[A-Z][\w+/-]*|utc)$/;

export function isCalendarEvent(value: string): boolean {
  // A specifier stands for text that only the node knows.
  if (value.includes('%')) return true;
  const words = value.split(/\s+/);
  const last = words.at(-1)!;
  if (words.length > 1 && TIME_ZONE.test(last) && !WEEKDAYS.test(last)) words.pop();
  if (words.length === 1 && SHORTHAND.test(words[0]!)) return true;
  for (const part of [WEEKDAYS, EPOCH_SECONDS, DATE, TIME]) {
    if (part.test(words[0] ?? '')) words.shift();
  }
  return words.length === 0;
}
