// The command line with its offline commands. main.ts adds the rest.
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { COMMAND_NAME } from './common/command-name.ts';
import type { Loader } from './common/define.ts';
import { addOfflineCommands } from './offline/commands.ts';

export function createProgram(loadInit?: Loader): Command {
  const program = new Command(COMMAND_NAME)
    .description('Check, render and safely change the configuration of Kubernetes nodes.')
    .version(manifest.version)
    .showHelpAfterError('Add --help for the usage.')
    .exitOverride();
  addOfflineCommands(program, loadInit);
  return program;
}
