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
