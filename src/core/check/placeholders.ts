// Explains the faults that a template's unfilled placeholder causes.
import type { Located } from '../formats/located.ts';
import { placeholderIn, unfilled } from '../platforms/pool-placeholders.ts';
import type { Input } from '../platforms/reader.ts';
import { asWarning, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { isObject, type Json, type Path } from '../values/json.ts';

/** Text that is meant for another program, where a `$` is at home. */
const VERBATIM_KEYS = [
  'content',
  'ca',
  'headers',
  'header',
  'staticPodURLHeader',
  'annotations',
  'managedFields',
  'status',
];

interface Placeholder {
  name: string;
  at: Position;
}

/**
 * Names unfilled template variables as the cause of the errors that they lead to,
 * and warns about those that happen to be legal values.
 */
export function explainPlaceholders(inputs: readonly Input[], diagnostics: Diagnostic[]): Diagnostic[] {
  const placeholders = inputs.flatMap(placeholdersIn);
  if (placeholders.length === 0) return diagnostics;

  const spot = ({ file, line, column }: Position): string => `${file}:${line}:${column}`;
  const spots = new Set(placeholders.map(({ at }) => spot(at)));
  const refusals = diagnostics.filter((found) => found.severity === 'error' && spots.has(spot(found)));
  const refused = new Set(refusals.map(spot));
  const explained = placeholders.map(({ name, at }) => {
    const diagnostic = unfilled(name, at);
    return refused.has(spot(at)) ? diagnostic : asWarning(diagnostic);
  });
  const replaced = new Set(refusals);
  return [...diagnostics.filter((found) => !replaced.has(found)), ...explained];
}

export function placeholdersIn(input: Input): Placeholder[] {
  if (input.kind === 'related') return [];
  if ('document' in input) return search(input.document, input.document.value, [], []);
  if (input.kind !== 'flags') return [];
  return input.args.flatMap(({ text, at }, index) => {
    const name = placeholderIn(text);
    // A flag's faults are reported at the flag, also when its value is the next word.
    const previous = input.args[index - 1];
    const flag = !text.startsWith('-') && previous && /^--[^=]+$/.test(previous.text) ? previous : { text, at };
    return name === undefined ? [] : [{ name, at: { ...flag.at, path: flag.text.split('=')[0]! } }];
  });
}

function search(document: Located<unknown>, value: Json, path: Path, found: Placeholder[]): Placeholder[] {
  if (typeof value === 'string') {
    const name = placeholderIn(value);
    const isProfileFlag = path.at(-2) === 'flags';
    if (name !== undefined) found.push({ name, at: document.at(path, isProfileFlag ? 'key' : undefined) });
  } else if (Array.isArray(value)) {
    value.forEach((item, index) => search(document, item, [...path, index], found));
  } else if (isObject(value)) {
    for (const [key, child] of Object.entries(value)) {
      const name = placeholderIn(key);
      if (name !== undefined) found.push({ name, at: document.at([...path, key], 'key') });
      if (!VERBATIM_KEYS.includes(key)) search(document, child, [...path, key], found);
    }
  }
  return found;
}
