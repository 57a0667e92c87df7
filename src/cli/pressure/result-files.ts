// Reads and writes the results of pressure tests.
import { randomBytes } from 'node:crypto';
import { parseResult, type PressureResult } from '../../core/pressure/result.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { readText } from '../common/read-paths.ts';
import { replaceFile } from '../common/replace-file.ts';
import { holdsResult } from './output-files.ts';

export function readResult(path: string): PressureResult {
  const result = parseResult(readText(path));
  if (typeof result === 'string') throw new Failure(`${path} ${result}`, EXIT.usage);
  return result;
}

/** Returns where it went: beside `path`, if another run has stored its own result there meanwhile. */
export function writeResult(path: string, result: PressureResult): string {
  const target = holdsResult(path) ? path.replace(/(\.json)?$/, `.${randomBytes(4).toString('hex')}.json`) : path;
  replaceFile(target, `${JSON.stringify(result)}\n`);
  return target;
}
