// The boundary between the two thresholds of image garbage collection.
import { expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { CONFIG_HEADER } from '../../support/documents.ts';

it.each([
  [69, 70, []],
  [70, 70, ['conflicting-settings']],
  [71, 70, ['conflicting-settings']],
])('a low threshold of %i with a high one of %i gives %j', (low, high, codes) => {
  const text = `${CONFIG_HEADER}imageGCLowThresholdPercent: ${low}\nimageGCHighThresholdPercent: ${high}\n`;
  expect(check(text).diagnostics.map(({ code }) => code)).toEqual(codes);
});

it.each([
  ['', undefined],
  ['imageGCHighThresholdPercent: 85', undefined],
  ['imageGCHighThresholdPercent: 86', 'already at 85%'],
  ['imageGCHighThresholdPercent: 100', undefined],
  ['evictionHard: {imagefs.available: 20%}', 'already at 80%'],
  ['evictionHard: {imagefs.available: 15.5%}', 'already at 84.5%'],
  ['evictionHard: {nodefs.available: 20%}', "node's own disk"],
  ['evictionHard: {imagefs.available: 20Gi}', undefined],
  ['evictionHard: {imagefs.available: 100%}', undefined],
  ['evictionHard: {imagefs.available: 5%}\nimageGCHighThresholdPercent: 95', undefined],
  ['evictionSoft: {imagefs.available: 25%}', 'evictionSoft imagefs.available'],
])('image collection against eviction, with %j', (settings, words) => {
  const { diagnostics } = check(`${CONFIG_HEADER}${settings}\n`);
  const found = diagnostics.filter(({ code }) => code === 'late-image-collection');
  expect(found).toMatchObject(words ? [{ severity: 'warning', message: expect.stringContaining(words) }] : []);
});
