// Reads YAML and TOML in user data that may still be a template of Terraform, Jinja or envsubst.
import { TEXT_START, type Located } from '../../formats/located.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import type { JsonObject } from '../../values/json.ts';
import { embeddedToml, embeddedYaml, type EmbeddedText } from '../pool-embedded.ts';
import type { Skipped } from '../pool.ts';

/** Where a reader puts what it finds wrong, and what it cannot judge. */
export interface Notes {
  diagnostics: Diagnostic[];
  skipped: Skipped[];
}

const MARK = /[$%]\{|\{\{|\{%|\$[A-Z_]/;
const EXPRESSION = /\$?\$\{[^{}\n]{1,500}\}|\{\{[^{}\n]{1,500}\}\}/g;
const DIRECTIVE_LINE = /^[ \t]*(%\{[^{}\n]*\}|\{%[^{}\n]*%\})[ \t]*$/;
const EXPRESSION_LINE = /^[ \t]*\$(\{\w+\}|[A-Z_]\w*)[ \t]*$/;
const BARE_TOML_VALUE = /^([^=#]+=[ \t]*)(\$\{\w+\}|\$[A-Z_]\w*)[ \t]*$/;

export function isTemplate(text: string): boolean {
  return MARK.test(text);
}

export function templateYaml(embedded: EmbeddedText, notes: Notes): Located[] {
  return readTemplate(embedded, notes, embeddedYaml, (line) => line) ?? [];
}

export function templateToml(embedded: EmbeddedText, notes: Notes): Located<JsonObject> | undefined {
  return readTemplate(embedded, notes, embeddedToml, (line) => line.replace(BARE_TOML_VALUE, '$1"$2"'));
}

/** Each expression becomes a plain `${name}`, and each line that only the template's engine can read becomes blank. */
function readTemplate<T>(
  embedded: EmbeddedText,
  notes: Notes,
  parse: (text: EmbeddedText, diagnostics: Diagnostic[]) => T,
  quote: (line: string) => string,
): T | undefined {
  if (!isTemplate(embedded.text)) return parse(embedded, notes.diagnostics);

  const blanked: number[] = [];
  const lines = embedded.text.split('\n').map((written, index) => {
    const line = written.replace(EXPRESSION, plainPlaceholder);
    if (!DIRECTIVE_LINE.test(line) && !EXPRESSION_LINE.test(line)) return quote(line);
    blanked.push(index + 1);
    return '';
  });
  const found: Diagnostic[] = [];
  const result = parse({ ...embedded, text: lines.join('\n') }, found);
  const isOurDoing = (fault: Diagnostic): boolean =>
    blanked.length > 0 || lines.some((text, index) => isTemplate(text) && isOnLine(embedded, index + 1, fault));
  const unreadable = found.find(({ code }) => code === 'syntax' || code === 'duplicate-key');
  if (unreadable && isOurDoing(unreadable)) {
    const at = embedded.at(TEXT_START);
    notes.skipped.push({ at, reason: 'this text is a template that cannot be read until it is filled' });
    return undefined;
  }
  for (const diagnostic of found) notes.diagnostics.push(diagnostic);
  const [line] = blanked;
  if (line) notes.skipped.push({ at: embedded.at({ line, column: 1 }), reason: 'a template adds lines here' });
  return result;
}

function isOnLine(embedded: EmbeddedText, line: number, fault: Diagnostic): boolean {
  return embedded.at({ line, column: 1 }).line === fault.line;
}

function plainPlaceholder(expression: string): string {
  if (/^\$\{[A-Za-z_]\w{0,90}\}$/.test(expression)) return expression;
  const words = expression.match(/[A-Za-z_]\w*/g) ?? ['value'];
  return `\${${words.join('_').slice(0, 90)}}`;
}
