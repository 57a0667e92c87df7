// Explains the faults that a template's unfilled placeholder causes.
import type { Located } from '../formats/located.ts';
import type { Input } from '../platforms/reader.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { isObject, type Json, type Path } from '../values/json.ts';

const VARIABLE =
  /\$\{[A-Za-z_][^{}\n]{0,100}\}|\$\([A-Z_]\w*\)|\{\{[^{}\n]{1,100}\}\}|(?<=^|[=,/:< -])\$[A-Za-z_][\w.-]*/;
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
    const diagnostic = diagnose(
      'unfilled-placeholder',
      at,
      `${name} is an unfilled placeholder.`,
      'Fill in the template first.',
    );
    return refused.has(spot(at)) ? diagnostic : asWarning(diagnostic);
  });
  const replaced = new Set(refusals);
  return [...diagnostics.filter((found) => !replaced.has(found)), ...explained];
}

function placeholdersIn(input: Input): Placeholder[] {
  if (input.kind === 'related') return [];
  if ('document' in input) return [...search(input.document, input.document.value, [])];
  if (input.kind !== 'flags') return [];
  return input.args.flatMap(({ text, at }, index) => {
    const name = VARIABLE.exec(text)?.[0];
    // A flag's faults are reported at the flag, also when its value is the next word.
    const previous = input.args[index - 1];
    const flag = !text.startsWith('-') && previous && /^--[^=]+$/.test(previous.text) ? previous : { text, at };
    return name === undefined ? [] : [{ name, at: { ...flag.at, path: flag.text.split('=')[0]! } }];
  });
}

function* search(document: Located<unknown>, value: Json, path: Path): Iterable<Placeholder> {
  if (typeof value === 'string') {
    const name = VARIABLE.exec(value)?.[0];
    const isProfileFlag = path.at(-2) === 'flags';
    if (name !== undefined) yield { name, at: document.at(path, isProfileFlag ? 'key' : undefined) };
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* search(document, item, [...path, index]);
  } else if (isObject(value)) {
    for (const [key, child] of Object.entries(value)) {
      const name = VARIABLE.exec(key)?.[0];
      if (name !== undefined) yield { name, at: document.at([...path, key], 'key') };
      if (!VERBATIM_KEYS.includes(key)) yield* search(document, child, [...path, key]);
    }
  }
}
