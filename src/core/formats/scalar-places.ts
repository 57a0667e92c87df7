// Finds where a place in a YAML text value was written, if the value is quoted, folded or plain.
import type { TextPlace } from './located.ts';

/** What stands for one character in double quotes, and in single quotes. */
const WRITTEN: Readonly<Record<string, RegExp>> = {
  '"': /\\(?:x\w{2}|u\w{4}|U\w{8}|[^])|[^]/y,
  "'": /''|[^]/y,
};
const ANY = /[^]/y;
const BLANK = /^(?:[ \t\r\n]|\\[ \t\ntnr]|\\(?:x|u00|U000000)(?:20|0[9adAD]))$/;

/**
 * The offset in `file` of a place in the value that starts at `start`. Folding changes only blanks, so the other
 * characters are counted.
 */
export function offsetInScalar(file: string, start: number, value: string, { line, column }: TextPlace): number {
  const lines = value.split('\n', line);
  const before = [...lines.slice(0, -1), lines.at(-1)?.slice(0, column - 1)].join('');
  const visible = (text: string): number => text.replace(/[ \t\r\n]/g, '').length;
  let left = Math.min(visible(before), visible(value) - 1);

  const style = file.charAt(start);
  const pattern = WRITTEN[style] ?? ANY;
  if (style === '>' || style === '|') pattern.lastIndex = file.indexOf('\n', start) + 1;
  else pattern.lastIndex = pattern === ANY ? start : start + 1;
  for (let match = left < 0 ? null : pattern.exec(file); match; match = pattern.exec(file)) {
    const [written] = match;
    if (BLANK.test(written)) continue;
    left -= /^\\U(?!0000)/.test(written) ? 2 : 1;
    if (left < 0) return match.index;
  }
  return start;
}
