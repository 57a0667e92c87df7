// Asks the user to agree before a command changes anything.
import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import { EXIT, Failure } from './exit.ts';

/** Returns if the user agrees. Without a terminal nobody is asked, and `--yes` is required. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new Failure('nothing was changed: there is no terminal to ask at, so add --yes', EXIT.usage);
  }
  // With `terminal: false`, Ctrl-C stays a signal.
  const prompt = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  // A question is never answered once Ctrl-D has ended the input.
  const endOfInput = once(prompt, 'close').then(() => '');
  const answer = await Promise.race([prompt.question(`${question} [y/N] `), endOfInput]);
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure('nothing was changed');
}
