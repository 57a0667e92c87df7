// Prints to the terminal: colour, JSON, progress and untrusted text.
import { styleText } from 'node:util';

type Style = 'red' | 'yellow' | 'green' | 'bold' | 'dim';
export type Paint = (style: Style, text: string) => string;

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return (style, text) => styleText(style, text, { stream });
}

/** Text from a file or a cluster must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll('\t', ' ').replace(/\p{Cc}/gu, '\uFFFD');
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Progress and advice go to standard error, so that standard output holds only the result. */
export function say(text: string): void {
  process.stderr.write(`${text}\n`);
}
