import { expect, it } from 'vitest';
import { parseSelector } from '../../../src/core/k8s/parse-selector.ts';
import { formatSelector } from '../../../src/core/k8s/selector.ts';

it.each([
  ['pool=web', 'pool in (web)'],
  ['a.io/b == c, d!=e', 'a.io/b in (c),d notin (e)'],
  ['a in (b, c),d notin (e),f,!g', 'a in (b,c),d notin (e),f,!g'],
  ['role=', 'role in ()'],
  ['', ''],
])('reads the selector "%s"', (text, meaning) => {
  expect(formatSelector(parseSelector(text)!)).toBe(meaning);
});

it.each(['cores>4', 'a=b,', 'a in (b', 'a b'])('reads no LabelSelector from "%s"', (text) => {
  expect(parseSelector(text)).toBeUndefined();
});
