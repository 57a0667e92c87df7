// Durations in Go's notation.

export const MILLISECOND = 1_000_000n;
export const SECOND = 1000n * MILLISECOND;

const UNITS = new Map([
  ['ns', 1n],
  ['us', 1000n],
  ['\u00b5s', 1000n],
  ['\u03bcs', 1000n],
  ['ms', MILLISECOND],
  ['s', SECOND],
  ['m', 60n * SECOND],
  ['h', 3600n * SECOND],
]);
const LONGEST = 2n ** 63n - 1n;
const LONGEST_TEXT = 1000;

export const DURATION_FIX = 'Write a number with a unit, such as 90s or 1h30m. The units are ms, s, m and h.';

const TERMS = `(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(${[...UNITS.keys()].join('|')}))+)`;
/** For schemas, in the syntax that Go and JavaScript share. */
export const DURATION_PATTERNS = { signed: `^[+-]?${TERMS}$`, notNegative: `^([+]?${TERMS}|-0(ms|s|m|h)?)$` };

/** Reads a duration in Go's notation, such as `1h30m`, as nanoseconds. */
export function parseDuration(text: string): bigint | undefined {
  const negative = text.startsWith('-');
  const body = text.replace(/^[+-]/, '');
  if (body === '0') return 0n;
  if (body === '' || body.length > LONGEST_TEXT) return undefined;

  const term = /(\d*)(?:\.(\d*))?([^\d.]+)/y;
  let total = 0n;
  while (term.lastIndex < body.length) {
    const [, whole = '', fraction = '', name = ''] = term.exec(body) ?? [];
    const unit = UNITS.get(name);
    if (unit === undefined || whole + fraction === '') return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  if (total > LONGEST + (negative ? 1n : 0n)) return undefined;
  return negative ? -total : total;
}

export function parseMilliseconds(text: string): number | undefined {
  const duration = parseDuration(text);
  return duration === undefined ? undefined : Number(duration / MILLISECOND);
}
