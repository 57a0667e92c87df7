// Reads and checks a GardenerProvider file.
import { assumeMachine } from '../check/assumptions.ts';
import { evaluate } from '../check/check-profile.ts';
import { defaultSetup } from '../check/setup.ts';
import { within, withValue } from '../formats/located.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import { readYaml } from '../formats/yaml-read.ts';
import { isProviderDocument, PROVIDER_KIND } from '../profile/provider-kind.ts';
import { readProvider, type Provider } from '../profile/provider.ts';
import { asWarning, diagnose, hasErrors, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';

/** Gardener's own settings may supply what these find missing, and each object is checked with them. */
const DEPENDS_ON_SHOOT = ['missing-setting', 'conflicting-settings', 'gate-required', 'reserved-memory-mismatch'];

/** The provider, if the file holds exactly one and that has no error. */
export function readProviderFile(file: InputFile): { provider: Provider | undefined; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const source = readSource(file, diagnostics);
  const documents = source ? readYaml(source) : [];
  diagnostics.push(...documents.flatMap((document) => document.diagnostics));
  const [document, ...others] = documents.flatMap(({ content }) =>
    content && content.value !== null ? [content] : [],
  );
  if (!document || others.length > 0 || !isProviderDocument(document)) {
    const message = `The file has to hold one ${PROVIDER_KIND}, and nothing else.`;
    if (!hasErrors(diagnostics)) {
      diagnostics.push(diagnose('wrong-kind', startOf(file.file), message, 'Start from examples/gardener.yaml.'));
    }
    return { provider: undefined, diagnostics };
  }

  const provider = readProvider(document, diagnostics);
  const { spec } = provider.profile;
  const machine = assumeMachine(withValue(within(spec, ['machine']), spec.value.machine ?? {}), []);
  const found = evaluate([provider.profile], machine, defaultSetup(spec.at([]))).diagnostics;
  const errors = found.filter(({ severity, code }) => severity === 'error' && code !== 'unusable-drop-in');
  diagnostics.push(...errors.map((each) => (DEPENDS_ON_SHOOT.includes(each.code) ? asWarning(each) : each)));
  return { provider: hasErrors(diagnostics) ? undefined : provider, diagnostics: tidy(diagnostics) };
}
