// `nodetailor mutate`: prints manifests with the webhook's edits.
import { joinYaml } from '../../core/formats/yaml-join.ts';
import { mutateFiles } from '../../core/mutate/manifests.ts';
import { hasErrors } from '../../core/values/diagnostic.ts';
import { privateParts } from '../../webhook/private-parts.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { loadProvider } from '../common/provider-option.ts';
import { Reader } from '../common/read-paths.ts';
import { makeOutputPrivate } from '../common/standard-output.ts';

export function run(paths: string[], options: { provider?: string }): ExitCode {
  const reader = new Reader();
  const provider = options.provider === undefined ? undefined : loadProvider(options.provider, reader);
  const files = paths.flatMap((path) => reader.readManifests(path));
  const { texts, diagnostics } = mutateFiles(files, provider);
  printDiagnostics(diagnostics, reader, process.stderr);
  if (hasErrors(diagnostics)) throw new Failure(`nothing was printed: ${countDiagnostics(diagnostics)}`);

  if (provider && privateParts(provider).length > 0) makeOutputPrivate();
  process.stdout.write(joinYaml(texts));
  return EXIT.ok;
}
