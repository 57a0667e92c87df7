// The verdict's error rates, on thousands of seeded runs. Every result here is a fake.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { PAIRS, ratesOf } from '../../support/seeded-runs.ts';

it.each(Object.entries(PAIRS))('the rule errs as docs/pressure.md says. %s', (name, pair) => {
  const rates = [1, 3, 10].map((repeats) => ratesOf(pair, repeats));
  const cells = (['better', 'fails'] as const).map((key) => rates.map((rate) => rate[key].toFixed(1)).join(' / '));
  const row = readFileSync('docs/pressure.md', 'utf8')
    .split('\n')
    .find((line) => line.startsWith(`| ${name} |`));
  expect(row).toBe(`| ${name} | ${cells.join(' | ')} |`);
});
