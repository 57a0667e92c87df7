import { mutateFiles } from '../../core/mutate/manifests.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { loadProvider } from '../common/provider-option.ts';
import { Reader } from '../common/read-paths.ts';

export function run(paths: string[], options: { provider?: string }): ExitCode {
  const reader = new Reader();
  const provider = options.provider === undefined ? undefined : loadProvider(options.provider, reader);
  const files = reader
    .readAll(paths)
    .flatMap((input) => ('folder' in input ? input.files.filter(({ file }) => /\.(ya?ml|json)$/.test(file)) : [input]));
  const { texts, diagnostics } = mutateFiles(files, provider);
  printDiagnostics(diagnostics, reader, process.stderr);
  if (hasErrors(diagnostics)) throw new Failure(`nothing was printed: ${countDiagnostics(diagnostics)}`);

  const ended = texts.map((text, index) => (text.endsWith('\n') || index === texts.length - 1 ? text : `${text}\n`));
  // kubectl reads a stream that starts with "{" as JSON throughout.
  const lead = ended.length > 1 && ended[0]!.trimStart().startsWith('{') ? '---\n' : '';
  process.stdout.write(lead + ended.map((text, index) => (index === 0 ? text : separatorBefore(text) + text)).join(''));
  return EXIT.ok;
}

/** A directive such as %YAML has to follow the end of a document, not the start of one. */
function separatorBefore(text: string): string {
  if (/^(\s*#.*\n)*%/.test(text)) return '...\n';
  return /^---\s/.test(text) ? '' : '---\n';
}
