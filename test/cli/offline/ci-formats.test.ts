import { Writable } from 'node:stream';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { printDiagnostics } from '../../../src/cli/common/print-diagnostics.ts';
import { formatJson } from '../../../src/cli/common/terminal.ts';
import { formatAnnotations } from '../../../src/cli/offline/annotations.ts';
import { sarifLog } from '../../../src/cli/offline/sarif.ts';
import { diagnose } from '../../../src/core/values/diagnostic.ts';
import { CONFIG_HEADER } from '../../support/documents.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const PIECES = [
  ...'\n\r:,%# \t=?\\"é\u001b\u0085\u2028\u200b'.split(''),
  '::error::',
  '##[error]',
  '##vso[task.x]',
  '%0A',
  'a',
];
const hostile = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 8 }).map((pieces) => pieces.join(''));
/** What a runner would obey. */
const COMMAND = /(^|[\r\n])[\s\u0085\u200b]*::|##(vso)?\[/;

function report(file: string, text: string) {
  const found = diagnose('syntax', { file, line: 1, column: 2, path: text }, text, text);
  return { diagnostics: [found], skipped: [{ file, reason: text }] };
}

afterEach(() => vi.unstubAllEnvs());

describe("a user's text", () => {
  it('stays inside its annotation', () => {
    vi.stubEnv('GITHUB_WORKSPACE', '');
    const property = fc.property(hostile, hostile, (file, text) => {
      const output = formatAnnotations(report(file, text));
      const [error = '', notice, ...rest] = output.split(/\r|\n|\u0085|\u2028/);
      expect(rest).toEqual(['']);
      expect(error).toMatch(/^::error file=[^,:]*,line=1,col=2,title=nodetailor%3A syntax::/);
      expect(notice).toMatch(/^::notice file=[^,:]*,title=[^,:]*::/);
      expect(output).not.toMatch(/##(vso)?\[|%(?!25|0A|0D|3A|2C)/);
      if (/^[\n\r:,% \w]+$/.test(file)) expect(decodeURIComponent(/file=([^,]*)/.exec(error)![1]!)).toBe(file);
    });
    fc.assert(property, SEEDED);
  });

  it('stays inside its URI and message in SARIF', () => {
    vi.stubEnv('GITHUB_WORKSPACE', '');
    const property = fc.property(hostile, hostile, (file, text) => {
      const output = formatJson(sarifLog(report(file, text)));
      expect(output).not.toMatch(COMMAND);
      const [result] = JSON.parse(output).runs[0].results;
      const { uri } = result.locations[0].physicalLocation.artifactLocation;
      expect(uri).toMatch(/^[\w%.-]+$/);
      expect(decodeURIComponent(uri)).toBe(file);
    });
    fc.assert(property, SEEDED);
  });

  it('starts no workflow command from the plain output', () => {
    const property = fc.property(hostile, hostile, (file, text) => {
      let output = '';
      const stream: any = Object.assign(new Writable(), { write: (chunk: string) => (output += chunk) });
      const lineOf = (_file: string, line: number) => (line === 1 ? `a: ${text}` : undefined);
      printDiagnostics(report(file, text).diagnostics, { lineOf }, stream);
      expect(output).toContain('[syntax]');
      expect(output).not.toMatch(COMMAND);
    });
    fc.assert(property, SEEDED);
  });

  it('makes no link or placeholder in SARIF', () => {
    expect(JSON.stringify(sarifLog(report('a', '[x](http://b) {0}')))).toContain('"text":"[x] (http://b) {{0}} Fix');
  });

  it('starts no command from the summary, as the name of a file', async () => {
    const cwd = scratch({
      '::warning::a.yaml': `${CONFIG_HEADER}maxPods: x\n`,
      'b\n::warning::##[error].yaml': `${CONFIG_HEADER}{{- if .Values.a }}\n`,
    });
    const [text, github] = await Promise.all(
      ['text', 'github'].map((o) => nodetailor(['check', '.', '-o', o], { cwd })),
    );
    expect(text!.stdout).toContain('wrong-type');
    expect(text!.stdout + text!.stderr).not.toMatch(COMMAND);
    expect(github!.stdout).toMatch(/^::error file=%3A%3Awarning%3A%3Aa.yaml,line=3,/m);
    expect(github!.stdout.replace(/^::(error|notice) file=/gm, 'ours ')).not.toMatch(COMMAND);
  });
});

it('names a file from the top of the checkout', () => {
  vi.stubEnv('GITHUB_WORKSPACE', '/checkout');
  expect(formatAnnotations(report('/checkout/a/../b/c d.yaml', 'x'))).toContain('file=b/c d.yaml,');
  expect(JSON.stringify(sarifLog(report('/checkout/b/c d.yaml', 'x')))).toContain('"uri":"b/c%20d.yaml"');
});
