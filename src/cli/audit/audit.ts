// `nodetailor audit`: judges a benchmark's controls.
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { auditFiles, type FileOptions } from './audit-files.ts';

export function run(paths: string[], options: FileOptions): ExitCode {
  if (paths.length > 0 || options.flags !== undefined) return auditFiles(paths, options);
  throw new Failure('audit needs a file, a folder, "-" for standard input, or --flags', EXIT.usage);
}
