// Small inputs that reproduce mistakes which people have reported. Their answers are model-labelled.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import type { Diagnostic } from '../../../src/index.ts';
import { nodetailor, scratch } from '../../support/run.ts';

interface Case {
  name: string;
  kind: string;
  files: Record<string, string>;
  args: string[];
  expect: { exit: number; severity: 'error' | 'warning' | 'none'; mentions: string[]; file: string | null };
}

const cases: Case[] = JSON.parse(readFileSync('test/data/reported-cases.json', 'utf8'));

it.concurrent.each(cases)('$name', async (each) => {
  const { exit, severity, mentions, file } = each.expect;
  const { status, stdout } = await nodetailor(['check', ...each.args, '-o', 'json'], { cwd: scratch(each.files) });
  const diagnostics: Diagnostic[] = JSON.parse(stdout).diagnostics;
  expect(status, stdout).toBe(exit);
  if (severity === 'none') return expect(diagnostics).toEqual([]);

  const says = ({ message, fix }: Diagnostic, word: string) =>
    `${message} ${fix}`.toLowerCase().includes(word.toLowerCase());
  const fitting = diagnostics.filter(
    (found) => found.severity === severity && found.file === file && mentions.every((word) => says(found, word)),
  );
  expect(fitting, stdout).not.toEqual([]);
  if (each.kind === 'repo') expect(diagnostics.filter((found) => found.file !== file)).toEqual([]);
});
