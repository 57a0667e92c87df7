// Works out a service's command line from its unit and drop-ins, with the position of each word.
import type { Position } from '../values/diagnostic.ts';
import type { Argument } from './flag-file.ts';
import { positionFinder, type Source } from './source.ts';
import { splitWords } from './unit-words.ts';
import { isContinued, parseUnitLines } from './unit.ts';

export interface Setting {
  section: string;
  key: string;
  at: Position;
  words: Argument[];
  /** Each word, split again as `$NAME` would split the value after its `=`. */
  valueWords: Argument[][];
  /** The word whose quote is never closed. */
  openQuote?: Position;
}

export interface Variable {
  text: string;
  words: Argument[];
  at: Position;
}

export interface Service {
  variables: Map<string, Variable>;
  /** The `ExecStart` lines since the last empty one. */
  commands: Setting[];
}

const ASSIGNMENT = /^([A-Za-z_]\w*)=/;
const WHOLE_WORD = /^\$([A-Za-z_]\w*)$/;
const IN_BRACES = /\$\$|\$\{([A-Za-z_]\w*)\}/g;

export function readSettings(source: Source): Setting[] {
  const find = positionFinder(source);
  const lines = source.text.split('\n');
  let length = 0;
  const starts = lines.map((line) => (length += line.length + 1) - line.length - 1);
  return parseUnitLines(source.text).directives.map(({ section, key, line }) => {
    const [start, text] = [starts[line - 1] ?? 0, joinedFrom(lines, line - 1)];
    const setting: Setting = { section, key, at: find(start + text.search(/\S/), key), words: [], valueWords: [] };
    let offset = text.indexOf('=') + 1;
    for (const word of splitWords(text.slice(offset), offset)) {
      const written = text.slice(offset, word.end);
      const at = (inside: number): Position => find(start + offset + Math.max(inside, written.search(/\S/)), '');
      let cursor = written.indexOf('=') + 1;
      const inner = splitWords(word.text.slice(word.text.indexOf('=') + 1), 0).map((part) => {
        // Quotes and escapes are gone from the part, but seldom from the name that it starts with.
        const name = /^[\w-]*/.exec(part.text)?.[0] ?? '';
        const found = Math.max(cursor, written.indexOf(name, cursor));
        cursor = found + name.length;
        return { text: part.text, at: at(found) };
      });
      setting.words.push({ text: word.text, at: at(0) });
      setting.valueWords.push(inner);
      if (word.isOpen) setting.openQuote = at(0);
      offset = word.end;
    }
    return setting;
  });
}

/** A line and its continuations. Line ends and comments become blanks, so that offsets stay true. */
function joinedFrom(lines: readonly string[], first: number): string {
  let text = '';
  for (let index = first; index < lines.length; index++) {
    const line = lines[index] ?? '';
    if (/^\s*[#;]/.test(line)) text += ' '.repeat(line.length + 1);
    else if (isContinued(line)) text += `${line.slice(0, -1)}  `;
    else return text + line;
  }
  return text;
}

export function assignedName({ text }: Argument): string | undefined {
  return ASSIGNMENT.exec(text)?.[1];
}

/** `settings` are in the order in which systemd reads them. An empty one resets its list. */
export function serviceOf(settings: readonly Setting[]): Service {
  const service: Service = { variables: new Map(), commands: [] };
  for (const setting of settings.filter(({ section }) => section === 'Service')) {
    const { key, words, valueWords } = setting;
    if (key === 'ExecStart' && words.length === 0) service.commands = [];
    else if (key === 'ExecStart') service.commands.push(setting);
    if (key !== 'Environment') continue;
    if (words.length === 0) service.variables.clear();
    for (const [index, word] of words.entries()) {
      const name = assignedName(word);
      if (name === undefined) continue;
      const text = word.text.slice(name.length + 1);
      service.variables.set(name, { text, words: valueWords[index] ?? [], at: word.at });
    }
  }
  return service;
}

/** The variables that systemd would put into this word. */
export function namesIn({ text }: Argument): string[] {
  const whole = WHOLE_WORD.exec(text)?.[1];
  return whole === undefined ? [...text.matchAll(IN_BRACES)].flatMap((match) => match[1] ?? []) : [whole];
}

/** `$NAME` becomes any number of words, and `${NAME}` a part of one. A variable that is not set stays as written. */
export function expand(word: Argument, variables: Service['variables']): Argument[] {
  const whole = WHOLE_WORD.exec(word.text)?.[1];
  if (whole !== undefined) return variables.get(whole)?.words ?? [word];
  const text = word.text.replace(IN_BRACES, (written, name: string | undefined) =>
    name === undefined ? '$' : (variables.get(name)?.text ?? written),
  );
  return [{ ...word, text }];
}
