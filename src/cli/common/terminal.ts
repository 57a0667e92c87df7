// Prints to the terminal: colour, JSON, progress and untrusted text.
import { styleText } from 'node:util';
import { withCommandAsTyped } from './command-name.ts';

type Style = 'red' | 'yellow' | 'green' | 'bold' | 'dim';
export type Paint = (style: Style, text: string) => string;

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return (style, text) => styleText(style, text, { stream });
}

/** GitHub Actions and Azure Pipelines obey `##[...]` and `##vso[...]` anywhere in a line of a job's log. */
const LOG_COMMAND = /(?<=#)#(?=(?:vso)?\[)/gi;

/** Text from a file or a cluster must not be able to steer the terminal, or a CI job. */
export function printable(text: string): string {
  return text
    .replaceAll('\t', ' ')
    .replace(/[\p{Cc}\u2028\u2029]/gu, '\uFFFD')
    .replace(LOG_COMMAND, '\uFFFD');
}

/** For whole lines that may begin with a user's text: GitHub Actions obeys one that starts with `::`. */
export function withoutWorkflowCommands(lines: string): string {
  return lines.replace(/^((?:[^\S\n]|\p{Cf})*):(?=\p{Cf}*:)/gmu, '$1\uFFFD');
}

export function printJson(value: unknown): void {
  process.stdout.write(formatJson(value));
}

export function formatJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`.replace(LOG_COMMAND, '\\u0023');
}

/** Progress and advice go to standard error, so that standard output holds only the result. */
export function say(text: string): void {
  aboveProgress(() =>
    process.stderr.write(`${withoutWorkflowCommands(withCommandAsTyped(text)).replace(LOG_COMMAND, '\uFFFD')}\n`),
  );
}

type Interrupter = (print: () => void) => void;

/** A progress bar sets this while it is drawn. The commands that have none then need not load its code. */
let interruptProgress: Interrupter | undefined;

export function setProgressInterrupter(interrupter: Interrupter | undefined): void {
  interruptProgress = interrupter;
}

/** `print` has to end its last line. */
export function aboveProgress(print: () => void): void {
  if (interruptProgress) interruptProgress(print);
  else print();
}
