// Declares `completion`, and the hidden command that its scripts call.
import { Argument, type Command } from 'commander';
import { define } from '../common/define.ts';

export function addCompletionCommands(program: Command): void {
  define(
    program,
    'completion',
    'print the script that completes commands, options and their values in a shell',
    [
      'completion bash > ~/.local/share/bash-completion/completions/nodetailor',
      'completion zsh > "${fpath[1]}/_nodetailor"',
      'completion fish > ~/.config/fish/completions/nodetailor.fish',
    ],
    () => import('./completion.ts'),
  ).addArgument(new Argument('<shell>', 'the shell').choices(['bash', 'zsh', 'fish']));

  program.command('complete [word...]', { hidden: true }).action(async (words: string[]) => {
    (await import('./completion.ts')).answer(program, words);
  });
}
