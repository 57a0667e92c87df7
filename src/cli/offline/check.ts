// `nodetailor check`: reports the faults in files, with no cluster.
import { checkInputs } from '../../core/check/check.ts';
import { isDropInName } from '../../core/check/gather-drop-ins.ts';
import type { InputFolder } from '../../core/platforms/inputs.ts';
import { asWarning, hasErrors, type Diagnostic } from '../../core/values/diagnostic.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { MachineFlags } from '../common/options.ts';
import { printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { printable, printJson, withoutWorkflowCommands } from '../common/terminal.ts';
import { formatAnnotations } from './annotations.ts';
import { summaryLines } from './check-summary.ts';
import { optimiseSparingly } from './compiler-settings.ts';
import { sarifLog } from './sarif.ts';

/** With fewer, V8 optimises nothing. The build's own check must have fewer: other flags would void its code cache. */
const MANY_FILES = 5;

interface Options extends MachineFlags {
  output: 'text' | 'json' | 'sarif' | 'github';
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
  const { output, flags, containerdVersion, asNode = false, nodeLabels } = options;
  const reader = new Reader();
  const sources = reader.readToCheck(paths, asNode);
  const folders = sources.filter((source) => 'folder' in source);
  const fileCount = sources.reduce((count, source) => count + ('folder' in source ? source.files.length : 1), 0);
  if (fileCount >= MANY_FILES) optimiseSparingly();
  reader.remember('--flags', flags);
  const found = checkInputs(sources, {
    flags,
    containerdVersion,
    asNode,
    nodeLabels,
    ...reader.machineOptions(options),
  });
  const diagnostics = asNode ? found.diagnostics : allowingVariables(found.diagnostics, folders);
  const report = { ...found, diagnostics };

  if (output === 'json') printJson({ diagnostics, checked: report.checked, skipped: report.skipped });
  else if (output === 'sarif') printJson(sarifLog(report));
  else {
    if (output === 'github') process.stdout.write(formatAnnotations(report));
    else printDiagnostics(diagnostics, reader, process.stdout);
    const given = folders.length > 0 ? 'folders' : 'files';
    const lines = summaryLines(report, paths.length === 0 ? 'flags' : given);
    process.stdout.write(`${withoutWorkflowCommands(lines.map(printable).join('\n'))}\n`);
  }
  const fails = options.strict ? diagnostics.length > 0 : hasErrors(diagnostics);
  return fails ? EXIT.failed : EXIT.ok;
}

/** In a repository, Flux or envsubst fills a variable in before any node sees it. A drop-in is read as it is. */
function allowingVariables(diagnostics: readonly Diagnostic[], folders: readonly InputFolder[]): Diagnostic[] {
  const found = new Set(folders.flatMap(({ files }) => files.map(({ file }) => file)));
  return diagnostics.map((each) => {
    const isFilledLater = each.code === 'unfilled-placeholder' && found.has(each.file) && !isDropInName(each.file);
    return isFilledLater ? asWarning(each) : each;
  });
}
