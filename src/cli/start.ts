// Runs the command line and sets the exit code.
import { CommanderError, type Command } from 'commander';
import { withCommandAsTyped } from './common/command-name.ts';
import { EXIT, Failure } from './common/exit.ts';
import { guardStandardOutput } from './common/standard-output.ts';

/** Runs the command line, and turns every way that it can fail into one line and an exit code. */
export function start(program: Command): void {
  guardStandardOutput();

  // Ctrl-C also ends a `tee` that reads it, and cleaning up must go on all the same.
  process.stderr.on('error', () => undefined);

  program.parseAsync().catch(fail);
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    return;
  }
  const isExpected = error instanceof Failure;
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`nodetailor: ${isExpected ? '' : 'internal error: '}${withCommandAsTyped(message)}\n`);
  if (!isExpected && process.env.NODETAILOR_DEBUG) console.error(error);
  process.exitCode = isExpected ? error.exitCode : EXIT.failed;
}
