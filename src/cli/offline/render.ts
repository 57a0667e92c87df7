import { join } from 'node:path';
import { renderInputs, type Rendered } from '../../core/render/render.ts';
import type { TargetName } from '../../core/render/target-names.ts';
import type { OutputFile } from '../../core/render/target.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import type { Labels } from '../../core/values/selector.ts';
import { listOf, plural } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { printable, say } from '../common/terminal.ts';
import { writeTree } from './write-tree.ts';

interface Options extends MachineFlags {
  to: TargetName;
  out?: string;
  allowMissing?: string[];
  nodeLabels?: Labels;
}

export function run(paths: string[], options: Options): ExitCode {
  const { to, out, allowMissing, nodeLabels } = options;
  if (out === '' || (to === 'files' && out === undefined)) {
    throw new Failure('give the folder to write into with --out', EXIT.usage);
  }

  const reader = new Reader();
  const sources = reader.readAll(paths);
  const { outputs, diagnostics } = renderInputs(sources, {
    to,
    allowMissing,
    nodeLabels,
    ...reader.machineOptions(options),
  });
  printDiagnostics(diagnostics, reader, process.stderr);
  if (hasErrors(diagnostics)) throw new Failure(`nothing was rendered: ${countDiagnostics(diagnostics)}`);

  if (out === undefined) print(outputs);
  else write(outputs, out, to);
  const notes = new Set(outputs.flatMap((output) => output.notes));
  if (notes.size > 0) say(['Still to do:', ...[...notes].map((note) => `  - ${printable(note)}`)].join('\n'));
  return EXIT.ok;
}

function print(outputs: readonly Rendered[]): void {
  if (outputs.length > 1) {
    const names = listOf(outputs.map(({ name }) => name));
    throw new Failure(
      `${names} cannot be printed as one document: give --out, or --node-labels to merge them`,
      EXIT.usage,
    );
  }
  for (const file of outputs.flatMap((output) => output.files)) {
    if ('content' in file) process.stdout.write(file.content);
  }
}

function write(outputs: readonly Rendered[], folder: string, target: TargetName): void {
  const needsSubfolders = target === 'files' && outputs.length > 1;
  const files = outputs.flatMap(({ name, files: own }) =>
    own.map((file): OutputFile => (needsSubfolders ? { ...file, path: `${name}/${file.path}` } : file)),
  );
  writeTree(folder, files);
  say(`Wrote ${plural(files.length, 'file')}:`);
  process.stdout.write(files.map(({ path }) => `${printable(join(folder, path))}\n`).join(''));
}
