import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { DOCUMENT_READERS, FILE_READERS } from '../../../src/core/platforms/readers.ts';

it('docs/formats.md has one row for each format that is read', () => {
  const rows = readFileSync('docs/formats.md', 'utf8').matchAll(/^\| ([^|]+) \|/gm);
  const documented = Array.from(rows, ([, name]) => name).slice(1);
  const read = new Set([...FILE_READERS, ...DOCUMENT_READERS].map(({ name }) => name));
  expect(new Set(documented)).toEqual(read);
  expect(documented).toHaveLength(read.size);
});
