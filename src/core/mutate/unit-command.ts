// The flags on a unit's ExecStart line, read and edited in place.
import { commandWord } from '../formats/unit.ts';
import { splitFlags, type FlagUse } from '../kubelet/command-line.ts';
import { wrapSetup, type WrapperRule } from '../kubelet/override.ts';
import type { Release } from '../kubelet/release.ts';
import type { Position } from '../values/diagnostic.ts';

export interface UnitCommand {
  /** Each with the text that it takes up, from the end of the word before it. */
  flags: (FlagUse & { start: number; end: number })[];
  end: number;
}

const WORD = /(?:"(?:\\.|[^"\\])*"|'[^']*'|\S)+/g;

/** `undefined` if the unit has no command. Variables such as `$KUBELET_EXTRA_ARGS` are passed over. */
export function readCommand(unit: string, at: Position, release: Release): UnitCommand | undefined {
  // Blanks take the place of comments and line continuations, so that offsets still hold.
  const blank = (text: string): string => ' '.repeat(text.length);
  const flat = unit.replace(/\\\r?\n(?:[ \t]*[#;].*\r?\n)*/g, blank);
  const line = [...flat.matchAll(/^([ \t]*ExecStart[ \t]*=)(.*)/gm)].at(-1);
  const words = [...(line?.[2]?.matchAll(WORD) ?? [])].map((match) => ({
    raw: match[0],
    end: line!.index + line![1]!.length + match.index + match[0].length,
  }));
  if (words.length === 0) return undefined;

  const args = words
    .map(({ raw }, index) => ({ text: unquoted(raw), at: { ...at, column: index } }))
    .filter(({ text }, index) => index > 0 && !text.startsWith('$'));
  const uses = splitFlags(args, release);
  const flags = uses.map((use, index) => {
    const first = use.at.column;
    const last = args.findLast((arg) => arg.at.column < (uses[index + 1]?.at.column ?? Infinity))!.at.column;
    return { ...use, at: { ...at, path: use.at.path }, start: words[first - 1]!.end, end: words[last]!.end };
  });
  return { flags, end: words.at(-1)!.end };
}

function unquoted(raw: string): string {
  const text = raw.replace(/"((?:\\.|[^"\\])*)"|'([^']*)'/g, (_, double?: string, single?: string) =>
    double === undefined ? single! : double.replace(/\\(.)/g, '$1'),
  );
  return text.replaceAll('%%', '%').replaceAll('$$', '$');
}

/** Does once, in the unit's text, what the wrapper does at each start of a rendered machine. */
export function editCommand(unit: string, { flags, end }: UnitCommand, rules: WrapperRule[]): string {
  const wrapped = wrapSetup({ flags }, { dropIn: undefined, rules }).flags;
  // Each joined taint repeats the flag with the whole list, so only the last use is needed.
  const joined = rules.find(({ action }) => action === 'join')?.flag;
  const wanted = wrapped.filter(
    (use) => use.name !== joined || use === wrapped.findLast(({ name }) => name === joined),
  );
  const added = wanted.filter((use) => !(flags as FlagUse[]).includes(use));
  const isSame = (a: FlagUse, b: FlagUse | undefined): boolean => a.name === b?.name && a.text === b.text;
  const removed = flags.filter((use) => !wanted.includes(use) || added.some((other) => isSame(use, other)));
  const result = [...flags.filter((use) => !removed.includes(use)), ...added];
  if (result.length === flags.length && result.every((use, index) => isSame(use, flags[index]))) return unit;

  let [text, position] = ['', 0];
  for (const use of removed) {
    text += unit.slice(position, use.start);
    position = use.end;
  }
  const words = added.map(({ name, text: value }) => ` \\\n    ${commandWord(`--${name}=${value}`)}`);
  return text + unit.slice(position, end) + words.join('') + unit.slice(end);
}
