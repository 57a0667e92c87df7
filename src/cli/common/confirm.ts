import { createInterface } from 'node:readline';
import { EXIT, Failure } from './exit.ts';

/** Returns if the user agrees. Without a terminal nobody is asked, and `--yes` is required. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new Failure('nothing was changed: there is no terminal to ask at, so add --yes', EXIT.usage);
  }
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = '' } = (await lines[Symbol.asyncIterator]().next()) as { value?: string };
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure('nothing was changed');
}
