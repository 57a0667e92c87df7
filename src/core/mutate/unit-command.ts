// The flags on a unit's ExecStart line, read and edited in place.
import { commandWord, isContinued } from '../formats/unit.ts';
import { splitWords, type Word } from '../formats/unit-words.ts';
import { splitFlags, type FlagUse } from '../kubelet/command-line.ts';
import { wrapSetup, type WrapperRule } from '../kubelet/override.ts';
import type { Release } from '../kubelet/release.ts';
import type { Position } from '../values/diagnostic.ts';

export interface UnitCommand {
  /** Each with the text that it takes up, from the end of the word before it. */
  flags: (FlagUse & { start: number; end: number })[];
  end: number;
}

/** `undefined` if the unit has no command. Variables such as `$KUBELET_EXTRA_ARGS` are passed over. */
export function readCommand(unit: string, at: Position, release: Release): UnitCommand | undefined {
  const words = commandWords(unit);
  if (words.length === 0) return undefined;

  const args = words.map(({ text }, index) => ({ text, at: { ...at, column: index } })).slice(1);
  const uses = splitFlags(args, release);
  const flags = uses.map((use, index) => {
    const first = use.at.column;
    const last = (uses[index + 1]?.at.column ?? words.length) - 1;
    return { ...use, at: { ...at, path: use.at.path }, start: words[first - 1]!.end, end: words[last]!.end };
  });
  // Only now, since a variable may be the value of the flag before it.
  const isVariable = ({ name, text }: FlagUse): boolean => name === '' && text?.startsWith('$') === true;
  return { flags: flags.filter((use) => !isVariable(use)), end: words.at(-1)!.end };
}

/** The words of the last ExecStart in [Service]. */
function commandWords(unit: string): Word[] {
  let words: Word[] = [];
  let [section, offset] = ['', 0];
  for (const line of flattened(unit).split('\n')) {
    if (line.trimStart().startsWith('[')) section = line.trim();
    const key = /^[ \t]*ExecStart[ \t]*=/.exec(line)?.[0];
    if (key && section === '[Service]') words = splitWords(line.slice(key.length), offset + key.length);
    offset += line.length + 1;
  }
  return words.map(({ text, end }) => ({ text: text.replaceAll('$$', '$'), end }));
}

/** Blanks take the place of comments and line continuations, so that offsets still hold. */
function flattened(unit: string): string {
  const lines = unit.split(/(?<=\n)/).map((line) => {
    if (/^[ \t]*[#;]/.test(line)) return ' '.repeat(line.length);
    const text = line.replace(/\r?\n$/, '');
    return isContinued(text) ? text.slice(0, -1).padEnd(line.length) : line;
  });
  return lines.join('');
}

/** Does once, in the unit's text, what the wrapper does at each start of a rendered machine. */
export function editCommand(unit: string, { flags, end }: UnitCommand, rules: WrapperRule[]): string {
  const wrapped = wrapSetup({ flags }, { dropIn: undefined, rules }).flags;
  // Each joined taint repeats the flag with the whole list, so only the last use is needed.
  const joined = rules.find(({ action }) => action === 'join')?.flag;
  const lastJoined = wrapped.findLast(({ name }) => name === joined);
  const wanted = new Set(wrapped.filter((use) => use.name !== joined || use === lastJoined));
  const present = new Set<FlagUse>(flags);
  const added = [...wanted].filter((use) => !present.has(use));
  const isSame = (a: FlagUse, b: FlagUse | undefined): boolean => a.name === b?.name && a.text === b.text;
  const removed = new Set(flags.filter((use) => !wanted.has(use) || added.some((other) => isSame(use, other))));
  const result = [...flags.filter((use) => !removed.has(use)), ...added];
  if (result.length === flags.length && result.every((use, index) => isSame(use, flags[index]))) return unit;

  let [text, position] = ['', 0];
  for (const use of removed) {
    text += unit.slice(position, use.start);
    position = use.end;
  }
  const words = added.map(({ name, text: value }) => ` \\\n    ${commandWord(`--${name}=${value}`)}`);
  return text + unit.slice(position, end) + words.join('') + unit.slice(end);
}
