// Maintenance windows as people type them.
import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { profileText } from '../../support/documents.ts';

const diagnosticsOf = (windows: string) => check(profileText(`rollout:\n  windows: ${windows}`)).diagnostics;

it.each([
  '[{start: 22:30, end: 2:00}]',
  '\n  - start: 22:30\n    end: 02:00',
  '[{start: "00:00", end: "24:00"}]',
  '[{start: 22:00:00, end: 0:00}]',
  '[{days: [sat, Sunday, TUES, Thurs], start: 1:00, end: 2:00}]',
  '[{start: 1:00, end: 2:00, timeZone: Asia/Kolkata}, {start: 1:30, end: 3:00, timeZone: utc}]',
  '[{start: 1:00, end: 2:00, timeZone: Etc/GMT+5}]',
])('takes %j', (windows) => {
  expect(diagnosticsOf(windows)).toEqual([]);
});

it.each([
  ['[]', '', 'may not be empty'],
  ['[{start: 2:00}]', '[0].end', 'is required'],
  ['[{start: 2:00, end: "02:00"}]', '[0].end', 'no length'],
  ['[{start: 24:00, end: 2:00}]', '[0].start', 'the day is over'],
  ['[{start: 1350, end: 2:00}]', '[0].start', 'Without the quotes'],
  ['[{start: 22.30, end: 2:00}]', '[0].start', 'not a time of day'],
  ['[{start: 10pm, end: 2:00}]', '[0].start', '24-hour clock'],
  ['[{start: 1:00, end: 24:01}]', '[0].end', 'not a time of day'],
  ['[{start: 1:60, end: 3:00}]', '[0].start', 'not a time of day'],
  ['[{days: [], start: 1:00, end: 2:00}]', '[0].days', 'may not be empty'],
  ['[{days: Sat, start: 1:00, end: 2:00}]', '[0].days', 'must be a list'],
  ['[{days: [Mon-Fri], start: 1:00, end: 2:00}]', '[0].days[0]', 'each day on its own'],
  ['[{days: [S], start: 1:00, end: 2:00}]', '[0].days[0]', 'not a day'],
  ['[{start: 1:00, end: 2:00, timezone: UTC}]', '[0].timezone', 'Did you mean timeZone?'],
  ['[{start: 1:00, end: 2:00, timeZone: Europe/Berln}]', '[0].timeZone', 'Did you mean Europe/Berlin?'],
  ['[{start: 1:00, end: 2:00, timeZone: New York}]', '[0].timeZone', 'Did you mean America/New_York?'],
  ['[{start: 1:00, end: 2:00, timeZone: BST}]', '[0].timeZone', 'not an abbreviation'],
  ['[{start: 1:00, end: 2:00, timeZone: "+02:00"}]', '[0].timeZone', 'or an offset'],
  ['[{start: 1:00, end: 2:00, timeZone: ""}]', '[0].timeZone', 'not a known time zone'],
])('refuses %s', (windows, path, words) => {
  const found = diagnosticsOf(windows);
  expect(found).toMatchObject([{ severity: 'error', path: `spec.rollout.windows${path}` }]);
  expect(`${found[0]!.message} ${found[0]!.fix}`).toContain(words);
});
