// Finds a template's placeholder in a value.
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';

const BRACED = /\$\{[A-Za-z_][^{}\n]{0,1000}\}|\{\{[^{}\n]{1,100}\}\}/;
const VARIABLE = new RegExp(`${BRACED.source}|${/\$\([A-Z_]\w*\)|(?<=^|[=,/:< -])\$[A-Za-z_][\w.-]*/.source}`);

/** In a file's `text` a bare `$name` is at home. */
export function placeholderIn(text: string, within: 'value' | 'text' = 'value'): string | undefined {
  return (within === 'text' ? BRACED : VARIABLE).exec(text)?.[0];
}

export function unfilled(name: string, at: Position): Diagnostic {
  return diagnose('unfilled-placeholder', at, `${name} is an unfilled placeholder.`, 'Fill in the template first.');
}
