// `nodetailor help COMMAND [SUBCOMMAND]`. commander's own `help` reads one word, and does not name an unknown one.
import type { Command } from 'commander';
import { closest } from '../core/values/wording.ts';
import { examplesSection } from './common/define.ts';
import { printable } from './common/terminal.ts';

/** Adds it to `parent`, and to each command below that has subcommands. */
export function addHelpCommands(parent: Command): void {
  for (const group of parent.commands.filter(({ commands }) => commands.length > 0)) addHelpCommands(group);
  const examples = parent.parent ? [`${parent.name()} help ${parent.commands[0]?.name()}`] : ['help pressure run'];
  parent
    .helpCommand(false)
    .command('help [command...]')
    .description("show a command's options and examples")
    // So that `help` can be put before a whole command line.
    .allowUnknownOption()
    .addHelpText('after', examplesSection(examples))
    .action((words: string[]) => words.reduce(subcommandOf, parent).help());
}

function subcommandOf(command: Command, word: string): Command {
  if (command.commands.length === 0) return command;
  const found = command.commands.find((each) => each.name() === word);
  if (found) return found;
  const names = command.commands.map((each) => each.name());
  const similar = closest(word, names);
  const hint = similar === undefined ? '' : `\n(Did you mean ${similar}?)`;
  return command.error(`error: unknown command '${printable(word)}'${hint}`);
}
