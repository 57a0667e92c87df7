// Checks and converts a platform's files in-process, for tables of cases.
import { convert } from '../../src/core/check/convert.ts';
import { check } from '../../src/index.ts';

type Files = Record<string, string>;

export function inputsOf(files: Files): { file: string; content: string }[] {
  return Object.entries(files).map(([file, content]) => ({ file, content }));
}

/** Each finding as `line code`, with a `?` after a warning. */
export function findings(files: Files): string[] {
  const { diagnostics } = check(inputsOf(files));
  return diagnostics.map(({ line, code, severity }) => `${line} ${code}${severity === 'warning' ? '?' : ''}`);
}

export function converted(files: Files, allowMissing: string[] = []): { spec: unknown; errors: string[] } {
  const { spec, diagnostics } = convert(inputsOf(files), {
    allowMissing,
    absolutePath: (file) => file,
    readNamed: () => undefined,
  });
  return { spec, errors: diagnostics.filter(({ severity }) => severity === 'error').map(({ code }) => code) };
}
