// Diagnostics: making, filtering and sorting them.
import { CODES, type Code } from './codes.ts';
import { compareText } from './json.ts';
import { withoutCredentials } from './redact.ts';
import { withoutTokens } from './secret-text.ts';

/** Where something was written. Lines and columns count from 1, and are 0 for an object in a cluster. */
export interface Position {
  file: string;
  line: number;
  column: number;
  /** The field or flag, such as `spec.kubelet.config.maxPods`; empty for a whole file. */
  path: string;
}

export interface Diagnostic extends Position {
  code: string;
  severity: 'error' | 'warning';
  /** Errors only: whether the input would be refused, or accepted with this part ignored. */
  effect?: 'refuses' | 'ignores';
  message: string;
  fix: string;
}

/** Diagnostics end up in logs, Events and statuses, so none keeps a credential that it quotes. */
export function diagnose(code: Code, at: Position, message: string, fix: string): Diagnostic {
  const { outcome } = CODES[code];
  const gravity =
    outcome === 'warning' ? { severity: 'warning' as const } : { severity: 'error' as const, effect: outcome };
  const { file, line, column } = at;
  const path = harmless(at.path);
  return {
    code,
    ...gravity,
    message: harmless(message),
    file,
    line,
    column,
    path,
    fix: harmless(fix),
  };
}

function harmless(text: string): string {
  return withoutTokens(withoutCredentials(text));
}

export function asWarning({ effect: _effect, ...diagnostic }: Diagnostic): Diagnostic {
  return { ...diagnostic, severity: 'warning' };
}

export function hasErrors(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some((diagnostic) => diagnostic.severity === 'error');
}

export function errorsIn<T extends { severity: string }>(diagnostics: readonly T[]): T[] {
  return diagnostics.filter(({ severity }) => severity === 'error');
}

/** Those that were not there before, wherever they stood. */
export function newSince(before: readonly Diagnostic[], diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const identify = ({ code, message }: Diagnostic): string => `${code} ${message}`;
  const known = new Set(before.map(identify));
  return diagnostics.filter((diagnostic) => !known.has(identify(diagnostic)));
}

export function startOf(file: string): Position {
  return { file, line: 1, column: 1, path: '' };
}

export function describePosition(at: Position): string {
  return at.line > 0 ? `${at.file}:${at.line}` : at.file;
}

/** Drops repeats and sorts by position, keeping files in the order in which they first appear. */
export function tidy(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const fileOrder = new Map<string, number>();
  const unique = new Map<string, Diagnostic>();
  for (const diagnostic of diagnostics) {
    const { file, line, column, code, message } = diagnostic;
    if (!fileOrder.has(file)) fileOrder.set(file, fileOrder.size);
    unique.set([file, line, column, code, message].join('\n'), diagnostic);
  }
  return [...unique.values()].sort(
    (a, b) =>
      fileOrder.get(a.file)! - fileOrder.get(b.file)! ||
      a.line - b.line ||
      a.column - b.column ||
      compareText(a.code, b.code),
  );
}
