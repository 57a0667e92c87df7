// Converts kubelet flags into a profile.
import { readFlagText } from '../formats/flag-file.ts';
import { locatedAt, redirect } from '../formats/located.ts';
import { parseFlag, splitFlags, type FlagUse } from '../kubelet/command-line.ts';
import type { Release } from '../kubelet/release.ts';
import { diagnose, hasErrors, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { hasControlCharacter } from '../values/names.ts';
import type { Profile } from '../profile/profile.ts';

/** How the kubelet combines a repeated flag of these types. Of any other it takes the last. */
const SEPARATORS: Readonly<Record<string, string>> = {
  map: ',',
  switches: ',',
  list: ',',
  modules: ',',
  'reserved-memory': ';',
};

/** A command line in one string, as a profile. `label` stands for the file in diagnostics. */
export function profileFromFlags(label: string, text: string, release: Release, diagnostics: Diagnostic[]): Profile {
  const uses = new Map<string, FlagUse & { text: string }>();
  for (const use of splitFlags(readFlagText(label, text, diagnostics), release)) {
    const faults: Diagnostic[] = [];
    parseFlag(use, release, faults);
    if (hasControlCharacter(use.text ?? '')) {
      faults.push(
        diagnose(
          'invalid-flag',
          use.at,
          `--${use.name} holds a line break or another control character.`,
          'Remove it.',
        ),
      );
    }
    if (hasErrors(faults) || use.text === undefined) {
      diagnostics.push(...faults);
      continue;
    }
    const separator = own(SEPARATORS, own(release.flags, use.name) ?? '');
    const earlier = separator && uses.get(use.name)?.text;
    uses.set(use.name, { ...use, text: earlier ? `${earlier}${separator}${use.text}` : use.text });
  }

  const flags = Object.fromEntries([...uses].map(([name, use]) => [name, use.text]));
  const spec = redirect({ kubelet: { flags } }, (path) => {
    const at = uses.get(String(path[2]))?.at ?? startOf(label);
    return [locatedAt(null, at), []];
  });
  return { name: 'flags', spec };
}
