// Standard output that is written whole or fails the command, and that stays private when it holds a secret.
import { closeSync, fchmodSync, fstatSync, writeSync } from 'node:fs';
import { reasonOf } from '../../core/values/wording.ts';
import { EXIT } from './exit.ts';
import { say } from './terminal.ts';

const STDOUT = 1;
const OWNER_ONLY = 0o700;

/** A failed write does not stop the command, which may have nodes to put back. It decides the exit code. */
export function guardStandardOutput(): void {
  let failure: unknown;
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, is not a fault.
    if (error.code !== 'EPIPE') failure ??= error;
  });

  const stats = fstatSync(STDOUT);
  if (!process.stdout.isTTY && !stats.isFIFO() && !stats.isSocket()) {
    // Node.js gives a file one write call, and does not look at how much of it was taken.
    process.stdout._write = (chunk: Buffer, _encoding, done): void => {
      try {
        for (let written = 0; !failure && written < chunk.length;) written += writeSync(STDOUT, chunk, written);
      } catch (error) {
        failure = error;
      }
      done();
    };
  }

  process.on('exit', () => {
    try {
      // A network file system may report a full disk only now.
      if (stats.isFile()) closeSync(STDOUT);
    } catch (error) {
      failure ??= error;
    }
    if (!failure) return;
    say(`nodetailor: cannot write the output, so it is incomplete: ${reasonOf(failure)}`);
    process.exitCode = EXIT.failed;
  });
}

/** Call it before printing a secret: the shell makes the file of `> FILE` readable by all. */
export function makeOutputPrivate(): void {
  const stats = fstatSync(STDOUT);
  if (!stats.isFile() || (stats.mode & 0o077) === 0) return;
  try {
    fchmodSync(STDOUT, stats.mode & OWNER_ONLY);
    say('The output holds private content, so only its owner can read the file.');
  } catch (error) {
    say(`The output holds private content, and its file could not be made private: ${reasonOf(error)}`);
  }
}
