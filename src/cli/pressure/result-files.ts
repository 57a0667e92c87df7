import { accessSync, constants, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { parseResult, type PressureResult } from '../../core/pressure/result.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { readText } from '../common/read-paths.ts';
import { replaceFile } from '../common/replace-file.ts';

export function readResult(path: string): PressureResult {
  const result = parseResult(readText(path));
  if (typeof result === 'string') throw new Failure(`${path} ${result}`, EXIT.usage);
  return result;
}

export function writeResult(path: string, result: PressureResult): void {
  replaceFile(path, `${JSON.stringify(result)}\n`);
}

/** Before a long run, not after it. */
export function checkWritable(path: string | undefined): void {
  if (path === undefined) return;
  try {
    accessSync(dirname(path), constants.W_OK);
    if (path === '' || statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error('it is not a file name');
    }
  } catch (error) {
    throw new Failure(`cannot write ${path}: ${reasonOf(error)}`, EXIT.usage);
  }
}
