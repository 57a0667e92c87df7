// Writes diagnostics as the workflow commands that GitHub Actions shows beside the lines of a pull request.
import { describePosition, type Diagnostic } from '../../core/values/diagnostic.ts';
import { printable } from '../common/terminal.ts';
import { pathInRepository, type CiReport } from './ci-report.ts';

type Properties = Record<string, string | number>;

/** One line for each diagnostic and each skipped file. */
export function formatAnnotations({ diagnostics, skipped }: CiReport): string {
  const notices = skipped.map(({ file, reason }) =>
    command('notice', { file: pathInRepository(file), title: 'nodetailor: skipped' }, [`${file}: ${reason}`]),
  );
  return [...diagnostics.map(annotation), ...notices].join('');
}

function annotation(diagnostic: Diagnostic): string {
  const { file, line, column, severity, code, message, fix } = diagnostic;
  const place = { file: pathInRepository(file), ...(line > 0 && { line, col: column }) };
  // The job's log shows only the message, so the position is repeated there.
  const lines = [`${describePosition(diagnostic)}: ${message}`, `fix: ${fix}`];
  return command(severity, { ...place, title: `nodetailor: ${code}` }, lines);
}

function command(name: string, properties: Properties, lines: readonly string[]): string {
  const pairs = Object.entries(properties).map(([key, value]) => `${key}=${escapeProperty(String(value))}`);
  const message = lines.map((line) => printable(line).replaceAll('%', '%25')).join('%0A');
  return `::${name} ${pairs.join(',')}::${message}\n`;
}

function escapeProperty(text: string): string {
  return printable(text.replace(/[%\r\n:,]/g, encodeURIComponent));
}
