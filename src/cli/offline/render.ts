// The `render` command.
import { fstatSync, lstatSync, statSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { isProfilePart } from '../../core/check/profiles.ts';
import { readInputs } from '../../core/platforms/inputs.ts';
import { renderInputs, type Rendered } from '../../core/render/render.ts';
import type { TargetName } from '../../core/render/target-names.ts';
import { isPrivate } from '../../core/render/target.ts';
import { TARGETS } from '../../core/render/targets.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { listOf, plural } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { makeOutputPrivate } from '../common/standard-output.ts';
import { printable, say } from '../common/terminal.ts';
import { writeTree } from './write-tree.ts';

interface Options extends MachineFlags {
  to: TargetName;
  out?: string;
  into?: string;
  allowMissing?: string[];
  nodeLabels?: Labels;
  containerdConfig?: string;
  containerdVersion?: string;
  secrets?: string[];
}

export function run(paths: string[], options: Options): ExitCode {
  const { to, out, into, allowMissing, nodeLabels, containerdConfig, containerdVersion, secrets } = options;
  if (out === '' || (TARGETS[to].output === 'tree' && out === undefined)) {
    throw new Failure('give the folder to write into with --out', EXIT.usage);
  }

  if (into === '') throw new Failure('give --into the name of a file', EXIT.usage);
  if (into !== undefined && isStandardOutput(into)) {
    throw new Failure(
      `the output is redirected to ${printable(into)}, which --into reads. With ">" the shell has emptied it: restore it, and redirect to another file`,
      EXIT.usage,
    );
  }

  if (
    [paths.includes('-'), into === '-', containerdConfig === '-', secrets?.includes('-')].filter(Boolean).length > 1
  ) {
    throw new Failure(
      'standard input can be given for only one of the profiles, --into, --containerd-config and --secrets',
      EXIT.usage,
    );
  }

  const reader = new Reader();
  const sources = reader.readAll(paths);
  // These may hold passwords, so the reader that shows source lines never sees them.
  const quiet = new Reader();
  const { outputs: rendered, diagnostics } = renderInputs(sources, {
    to,
    allowMissing,
    nodeLabels,
    containerdConfig: containerdConfig === undefined ? undefined : quiet.readFile(containerdConfig),
    containerdVersion,
    into: into === undefined ? undefined : quiet.readFile(into),
    secrets: secrets?.map((path) => quiet.readFile(path)),
    ...reader.machineOptions(options),
  });
  printDiagnostics(diagnostics, reader, process.stderr);
  if (hasErrors(diagnostics)) throw new Failure(`nothing was rendered: ${countDiagnostics(diagnostics)}`);

  // The user's own file may hold a token that we cannot recognise.
  const isKeptPrivate = TARGETS[to].output === 'document' && into !== undefined && into !== '-' && isPrivateFile(into);
  const outputs = isKeptPrivate ? rendered.map(asPrivate) : rendered;
  const inputs = [...paths, options.machine, into, containerdConfig, ...(secrets ?? [])].filter(
    (path) => path !== undefined,
  );
  if (out === undefined) print(outputs);
  else write(outputs, out, to, inputFiles(inputs, reader));
  const notes = new Set(outputs.flatMap((output) => output.notes));
  if (notes.size > 0) say(['Still to do:', ...[...notes].map((note) => `  - ${printable(note)}`)].join('\n'));
  return EXIT.ok;
}

function isStandardOutput(path: string): boolean {
  try {
    const [file, output] = [statSync(path), fstatSync(1)];
    return file.isFile() && file.dev === output.dev && file.ino === output.ino;
  } catch {
    // Reading the file says what is wrong with it.
    return false;
  }
}

function isPrivateFile(path: string): boolean {
  const stats = statSync(path);
  return stats.isFile() && isPrivate(stats);
}

function asPrivate(output: Rendered): Rendered {
  return {
    ...output,
    files: output.files.map((file) => ('mode' in file ? { ...file, mode: file.mode & 0o700 } : file)),
  };
}

function print(outputs: readonly Rendered[]): void {
  if (outputs.length > 1) {
    const names = listOf(outputs.map(({ name }) => name));
    throw new Failure(
      `${names} cannot be printed as one document: give --out, or --node-labels to merge them`,
      EXIT.usage,
    );
  }
  const files = outputs.flatMap((output) => output.files);
  if (files.length > 1) {
    throw new Failure(
      `the output is ${listOf(files.map(({ path }) => path))}: give the folder to write into with --out`,
      EXIT.usage,
    );
  }
  for (const file of files) {
    if (isPrivate(file)) makeOutputPrivate();
    if ('content' in file) process.stdout.write(file.content);
  }
}

/** Of a folder only the profiles count, since it may also hold an earlier output. */
function inputFiles(paths: readonly string[], reader: Reader): Stats[] {
  return paths.flatMap((path) => {
    if (path === '-') return [fstatSync(0)];
    const names = reader.readAll([path]).flatMap((source) => {
      const files =
        'folder' in source ? source.files.filter((file) => readInputs(file).inputs.some(isProfilePart)) : [source];
      return files.map(({ file }) => file);
    });
    return names.flatMap((name) => [statSync(name), lstatSync(name)]);
  });
}

function sharesPaths(rendered: readonly Rendered[]): boolean {
  const paths = rendered.flatMap(({ files }) => files.map(({ path }) => path));
  return new Set(paths).size < paths.length;
}

function write(rendered: readonly Rendered[], folder: string, target: TargetName, inputs: Stats[]): void {
  const needsSubfolders = rendered.length > 1 && (TARGETS[target].output === 'tree' || sharesPaths(rendered));
  const outputs = rendered.map(({ name, files }) => {
    const prefix = needsSubfolders ? `${name}/` : '';
    return { profile: name, prefix, files: files.map((file) => ({ ...file, path: prefix + file.path })) };
  });
  const { remove, left } = writeTree(folder, { target, outputs, inputs });

  const shown = (path: string): string => printable(join(folder, path));
  const report = (heading: string, paths: readonly string[]): void => {
    if (paths.length > 0) say([heading, ...paths.map((path) => `  ${shown(path)}`)].join('\n'));
  };
  report(`Removed ${plural(remove.length, 'file')} of an earlier render:`, remove);
  report('Left in place, though this render does not have them:', left);
  const written = outputs.flatMap(({ files }) => files);
  say(`Wrote ${plural(written.length, 'file')}:`);
  process.stdout.write(written.map(({ path }) => `${shown(path)}\n`).join(''));
}
