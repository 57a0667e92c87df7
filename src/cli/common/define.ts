// Declares one command, with its examples.
import type { Command } from 'commander';
import { COMMAND_NAME } from './command-name.ts';
import type { ExitCode } from './exit.ts';

/** A command's module: `run` takes the arguments and then the options, as commander passes them. */
export type Loader = () => Promise<{ run: (...args: never[]) => ExitCode | Promise<ExitCode> }>;

export function examplesSection(examples: string[]): string {
  return ['', 'Examples:', ...examples.map((example) => `  ${COMMAND_NAME} ${example}`)].join('\n');
}

/** Adds a command whose code is loaded only when it runs. */
export function define(parent: Command, usage: string, description: string, examples: string[], load: Loader): Command {
  return parent
    .command(usage)
    .description(description)
    .addHelpText('after', examplesSection(examples))
    .action(async (...args: unknown[]) => {
      process.exitCode = await (await load()).run(...(args as never[]));
    });
}
