// Prints diagnostics as text, each with its source line and its fix.
import { errorsIn, type Diagnostic } from '../../core/values/diagnostic.ts';
import { plural } from '../../core/values/wording.ts';
import type { Reader } from './read-paths.ts';
import { SourceLines } from './source-lines.ts';
import { painterFor, printable, withoutWorkflowCommands, type Paint } from './terminal.ts';

const WIDEST_EXCERPT = 110;

export function printDiagnostics(
  diagnostics: readonly Diagnostic[],
  reader: Pick<Reader, 'lineOf'>,
  stream: NodeJS.WriteStream,
): void {
  if (diagnostics.length === 0) return;
  const paint = painterFor(stream);
  const lines = new SourceLines((file, line) => reader.lineOf(file, line), diagnostics);
  const blocks = diagnostics.map((found) => formatDiagnostic(found, lines.under(found), paint));
  stream.write(withoutWorkflowCommands(`${blocks.join('\n\n')}\n\n`));
}

export function countDiagnostics(diagnostics: readonly Diagnostic[]): string {
  const errors = errorsIn(diagnostics).length;
  return `${plural(errors, 'error')}, ${plural(diagnostics.length - errors, 'warning')}`;
}

export function severityLabel({ severity, effect }: { severity: string; effect?: string | undefined }): string {
  return effect === 'ignores' ? 'error (does not take effect)' : severity;
}

function formatDiagnostic(diagnostic: Diagnostic, sourceLine: string | undefined, paint: Paint): string {
  const { file, line, column, severity, code, message, fix } = diagnostic;
  const colour = severity === 'error' ? 'red' : 'yellow';
  const label = paint(colour, severityLabel(diagnostic));
  const lines = [
    `${paint('bold', `${printable(file)}:${line}:${column}`)}: ${label}: ${printable(message)} ${paint('dim', `[${code}]`)}`,
  ];
  if (sourceLine?.trim()) {
    const { text, caret } = excerpt(sourceLine, column - 1);
    const gutter = ' '.repeat(String(line).length);
    lines.push(
      `  ${paint('dim', `${line} |`)} ${text}`,
      `  ${paint('dim', `${gutter} |`)} ${' '.repeat(caret)}${paint(colour, '^')}`,
    );
  }
  return [...lines, `  ${paint('green', 'fix:')} ${printable(fix)}`].join('\n');
}

/** Flag files can be one very long line, so show the part around the fault. */
function excerpt(line: string, offset: number): { text: string; caret: number } {
  const start = line.length <= WIDEST_EXCERPT || offset < WIDEST_EXCERPT / 2 ? 0 : offset - 20;
  const before = start > 0 ? '...' : '';
  const after = start + WIDEST_EXCERPT < line.length ? '...' : '';
  return {
    text: before + printable(line.slice(start, start + WIDEST_EXCERPT)) + after,
    caret: before.length + offset - start,
  };
}
