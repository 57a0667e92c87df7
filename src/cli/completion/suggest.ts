// What can follow on a half-typed command line. It reads the commands' own declarations, and never a cluster.
import type { Command, Option } from 'commander';

export interface Suggestion {
  value: string;
  description: string;
}

/** `files` leaves the word to the shell. */
export type Suggestions = Suggestion[] | 'files';

/** Where a line stands after its finished words. */
interface Position {
  command: Command;
  /** The option that takes the next word. */
  option: Option | undefined;
  /** How many arguments the command has been given. */
  argumentCount: number;
  /** Set after `help`, which takes only the names of commands. */
  isHelp: boolean;
}

const PATH_PLACEHOLDER = /\b(file|folder|path)\b/;
const REDIRECTION = /^[\d&]?[<>]/;

function optionNamed(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short }) => flag === long || flag === short);
}

function positionAfter(program: Command, words: string[]): Position {
  const position: Position = { command: program, option: undefined, argumentCount: 0, isHelp: false };
  for (const word of words) {
    const subcommand = position.command.commands.find((each) => each.name() === word);
    if (word.startsWith('-') && word !== '-') {
      const option = optionNamed(position.command, word);
      position.option = option?.required ? option : undefined;
    } else if (position.option) {
      if (!position.option.variadic) position.option = undefined;
    } else if (subcommand?.name() === 'help') {
      position.isHelp = true;
    } else if (subcommand) {
      position.command = subcommand;
    } else {
      position.argumentCount++;
    }
  }
  return position;
}

function valuesOf(placeholder: string, choices: readonly string[] | undefined): Suggestions {
  if (choices) return choices.map((value) => ({ value, description: '' }));
  return PATH_PLACEHOLDER.test(placeholder) ? 'files' : [];
}

function optionValues(option: Option | undefined): Suggestions {
  return option ? valuesOf(option.flags.split('<')[1] ?? '', option.argChoices) : [];
}

function candidatesAt({ command, option, argumentCount, isHelp }: Position, typed: string): Suggestions {
  const help = command.createHelp();
  if (isHelp && command.commands.length === 0) return [];
  if (typed.startsWith('-')) {
    return help.visibleOptions(command).flatMap(({ long, description }) => (long ? { value: long, description } : []));
  }
  if (option) return optionValues(option);
  if (command.commands.length > 0) {
    const subcommands = argumentCount === 0 ? help.visibleCommands(command) : [];
    return subcommands
      .filter((each) => !isHelp || each.name() !== 'help')
      .map((each) => ({ value: each.name(), description: help.subcommandDescription(each) }));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[argumentCount] ?? (last?.variadic ? last : undefined);
  return argument ? valuesOf(argument.name(), argument.argChoices) : [];
}

function startingWith(prefix: string, candidates: Suggestions): Suggestions {
  return candidates === 'files' ? candidates : candidates.filter(({ value }) => value.startsWith(prefix));
}

/** `words` follow the program's name. The last is the one being typed, and may be empty. */
export function suggest(program: Command, words: string[]): Suggestions {
  const typed = words.at(-1) ?? '';
  const finished = words.slice(0, -1);
  if (REDIRECTION.test(typed) || /[<>]$/.test(finished.at(-1) ?? '')) return 'files';

  const position = positionAfter(program, finished);
  const [, flag, value = ''] = /^(--[^=]+)=(.*)$/.exec(typed) ?? [];
  if (flag) return startingWith(value, optionValues(optionNamed(position.command, flag)));
  return startingWith(typed, candidatesAt(position, typed));
}
