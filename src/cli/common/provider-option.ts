// Loads the GardenerProvider file that a command is given.
import { readProviderFile } from '../../core/mutate/provider-file.ts';
import type { Provider } from '../../core/profile/provider.ts';
import { Failure } from './exit.ts';
import { countDiagnostics, printDiagnostics } from './print-diagnostics.ts';
import { Reader } from './read-paths.ts';

/** The file that `--provider` names. */
export function loadProvider(path: string, reader = new Reader()): Provider {
  const { provider, diagnostics } = readProviderFile(reader.readFile(path));
  printDiagnostics(diagnostics, reader, process.stderr);
  if (!provider) throw new Failure(`the provider cannot be used: ${countDiagnostics(diagnostics)}`);
  return provider;
}
