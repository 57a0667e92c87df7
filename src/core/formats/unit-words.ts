// Splits the value of a unit's setting into words, as systemd does.

export interface Word {
  text: string;
  end: number;
  /** A quote opens in it and is never closed. */
  isOpen?: true;
}

const ESCAPE = /\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|.)/sy;
const ESCAPED_LETTERS: Readonly<Record<string, string>> = {
  a: '\x07',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  s: ' ',
  t: '\t',
  v: '\v',
};

/** `$` is left as it is, since only a command line gives it a meaning. */
export function splitWords(line: string, offset: number): Word[] {
  const words: Word[] = [];
  let word: Word | undefined;
  let quote: string | undefined;
  for (let index = 0; index < line.length;) {
    ESCAPE.lastIndex = index;
    const piece = ESCAPE.exec(line)?.[0] ?? line.charAt(index);
    index += piece.length;
    if (quote === undefined && /^[ \t\r]$/.test(piece)) {
      word = undefined;
      continue;
    }
    if (!word) words.push((word = { text: '', end: 0 }));
    word.end = offset + index;
    if (piece === quote) quote = undefined;
    else if (quote === undefined && /^["']$/.test(piece)) quote = piece;
    else word.text += piece.length > 1 ? unescaped(piece) : piece;
  }
  if (word && quote !== undefined) word.isOpen = true;
  return words.map((each) => ({ ...each, text: each.text.replaceAll('%%', '%') }));
}

/** systemd keeps an escape that it does not know as it is. */
function unescaped(escape: string): string {
  const code = escape.slice(1);
  if (/^[xu]./.test(code)) return String.fromCharCode(parseInt(code.slice(1), 16));
  if (code.length === 3) return String.fromCharCode(parseInt(code, 8));
  return /["'\\]/.test(code) ? code : (ESCAPED_LETTERS[code] ?? escape);
}

export function splitSetting(value: string): string[] {
  return splitWords(value.replaceAll('\n', ' '), 0).map(({ text }) => text);
}
