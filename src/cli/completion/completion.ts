// Prints a shell's completion script, and answers that script's requests.
import { script, ShellCompDirective } from '@bomb.sh/tab';
import type { Command } from 'commander';
import { EXIT, type ExitCode } from '../common/exit.ts';
import bashScript from './bash.sh';
import { suggest } from './suggest.ts';

export function run(shell: string): ExitCode {
  // The library's script for bash evaluates the typed line, so Tab after `> FILE` would overwrite that file.
  if (shell === 'bash') process.stdout.write(bashScript);
  else script(shell, 'nodetailor', 'nodetailor');
  return EXIT.ok;
}

/** One suggestion a line, and then whether the shell should offer files. The library's own answer never allows them. */
export function answer(program: Command, words: string[]): void {
  const suggestions = suggest(program, words);
  const lines =
    suggestions === 'files'
      ? [`:${ShellCompDirective.ShellCompDirectiveDefault}`]
      : [
          ...suggestions.map(({ value, description }) => `${value}\t${description}`),
          `:${ShellCompDirective.ShellCompDirectiveNoFileComp}`,
        ];
  process.stdout.write(`${lines.join('\n')}\n`);
}
