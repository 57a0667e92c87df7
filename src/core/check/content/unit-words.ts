// Splits the value of a unit's setting into words, and a command line into commands, as systemd does.

interface Word {
  text: string;
  /** It has no quote or escape, so a `;` is a separator. */
  isBare: boolean;
}

export interface Command {
  /** The characters before the program, such as `-`. */
  prefix: string;
  program: string;
  words: Word[];
}

/** `undefined` if a quote is left open. */
export function wordsOf(value: string): Word[] | undefined {
  const words: Word[] = [];
  let word: Word | undefined;
  let quote: string | undefined;
  for (const [piece] of value.matchAll(/\\.?|["']|\s+|[^\\"'\s]+/gs)) {
    if (quote === undefined && piece.trim() === '') {
      word = undefined;
      continue;
    }
    if (!word) {
      word = { text: '', isBare: true };
      words.push(word);
    }
    if (piece === quote) quote = undefined;
    else if (quote === undefined && (piece === '"' || piece === "'")) quote = piece;
    else word.text += piece;
    if (/^[\\"']/.test(piece)) word.isBare = false;
  }
  return quote === undefined ? words : undefined;
}

export function commandsOf(value: string): Command[] | undefined {
  const words = wordsOf(value);
  if (!words) return undefined;
  const groups: Word[][] = [[]];
  for (const word of words) {
    if (word.isBare && word.text === ';') groups.push([]);
    else groups.at(-1)!.push(word);
  }
  return groups.flatMap(([first, ...rest]) => {
    if (!first) return [];
    const [prefix] = /^[-@:+!|]*/.exec(first.text)!;
    return [{ prefix, program: first.text.slice(prefix.length), words: rest }];
  });
}
