// `nodetailor check`: reports the faults in files, with no cluster.
import { checkInputs } from '../../core/check/check.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { formatVersion } from '../../core/values/version.ts';
import { listOf, plural } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags, OutputOption } from '../common/options.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { printJson } from '../common/terminal.ts';

interface Options extends MachineFlags, OutputOption {
  flags?: string;
  containerdVersion?: string;
  asNode?: boolean;
  nodeLabels?: Labels;
  strict?: boolean;
}

export function run(paths: string[], options: Options): ExitCode {
  if (paths.length === 0 && options.flags === undefined) {
    throw new Failure('check needs a file, a folder, "-" for standard input, or --flags', EXIT.usage);
  }
  const reader = new Reader();
  const sources = reader.readAll(paths);
  const checked = paths.length > 0 ? plural(reader.fileCount, 'file') : 'the flags';
  reader.remember('--flags', options.flags);
  const { flags, containerdVersion, asNode, nodeLabels } = options;
  const { diagnostics, versions, unselected } = checkInputs(sources, {
    flags,
    containerdVersion,
    asNode,
    nodeLabels,
    ...reader.machineOptions(options),
  });

  if (options.output === 'json') {
    printJson({ diagnostics });
  } else {
    printDiagnostics(diagnostics, reader, process.stdout);
    if (unselected.length > 0) process.stdout.write(`Not selected, so not checked: ${listOf(unselected)}.\n`);
    const against = versions.length > 0 ? ` against kubelet ${listOf(versions.map(formatVersion))}` : '';
    const result = diagnostics.length > 0 ? countDiagnostics(diagnostics) : 'ok';
    process.stdout.write(`Checked ${checked}${against}: ${result}.\n`);
  }
  const fails = options.strict ? diagnostics.length > 0 : hasErrors(diagnostics);
  return fails ? EXIT.failed : EXIT.ok;
}
