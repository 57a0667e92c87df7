// Tunes V8's optimising compiler for a command that runs for a few seconds.
import { setFlagsFromString } from 'node:v8';

/**
 * By default the compiler takes a third of the CPU time of a long check, mostly for code that is ready too late to
 * repay it. These flags make it wait for hotter functions, and compile each alone. They are those of Node.js 20's V8:
 * another prints an error for a flag that it does not know.
 */
export function optimiseSparingly(): void {
  if (!process.versions.v8.startsWith('11.3.')) return;
  setFlagsFromString('--interrupt-budget=500000');
  setFlagsFromString('--no-turbo-inlining');
}
