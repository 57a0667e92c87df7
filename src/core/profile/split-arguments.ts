// Finds kernel arguments that YAML has cut in two: in a list in brackets, every comma starts a new entry.
import type { Located } from '../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Path } from '../values/json.ts';
import { show } from '../values/wording.ts';
import type { ProfileSpec } from './schema.ts';

type Spec = Located<ProfileSpec>;

/** Such as 8-15 or 115200n8. A parameter that starts with a digit is a module's, and has a dot. */
const PART_OF_A_VALUE = /^\d[^\s.=]*$/;

export function checkSplitArguments(spec: Spec): Diagnostic[] {
  const { kernelArguments, tuning } = spec.value;
  return [
    ...splitEntries(spec, ['kernelArguments'], kernelArguments),
    // Stored profiles may have such a tuning, and have to stay valid.
    ...[...splitEntries(spec, ['tuning', 'additionalKernelArgs'], tuning?.additionalKernelArgs)].map(asWarning),
  ];
}

function* splitEntries(spec: Spec, path: Path, entries: readonly string[] = []): Iterable<Diagnostic> {
  const continues = (index: number): boolean => {
    const [before, here] = [spec.at([...path, index - 1]), spec.at([...path, index])];
    const followsComma = here.line === before.line && here.column === before.column + `${entries[index - 1]},`.length;
    // kubectl keeps no positions, so in the cluster only the text can tell.
    return followsComma || PART_OF_A_VALUE.test(entries[index] ?? '');
  };
  for (let first = 0, end = 1; first < entries.length; first = end++) {
    if (!entries[first]?.includes('=')) continue;
    while (end < entries.length && continues(end)) end++;
    const parts = entries.slice(first, end);
    if (parts.length === 1) continue;
    const whole = show(parts.join(','));
    const message = `The kernel would get ${whole} as ${parts.length} arguments, since a comma ends an entry in brackets.`;
    const fix = 'Put quotes around an argument that has a comma, and a space between arguments.';
    const fault = diagnose('invalid-value', spec.at([...path, first]), message, fix);
    // [a=1,b=2] may well mean two.
    yield parts.every((part) => part.includes('=')) ? asWarning(fault) : fault;
  }
}
