import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { offsetInScalar } from '../../../src/core/formats/scalar-places.ts';

const VALUE = `a: "it's" \\ \t😀\n\n  b: ${'word '.repeat(30)}\nlast:   HERE\n`;

it.each(['QUOTE_DOUBLE', 'QUOTE_SINGLE', 'BLOCK_FOLDED'] as const)('finds a place in %s text', (defaultStringType) => {
  const file = stringify({ key: VALUE }, { defaultStringType, defaultKeyType: 'PLAIN', lineWidth: 40 });
  expect(parse(file)).toEqual({ key: VALUE });
  expect(offsetInScalar(file, 'key: '.length, VALUE, { line: 4, column: 9 })).toBe(file.indexOf('HERE'));
});

it('counts an escape as the character that it stands for', () => {
  const file = String.raw`"\x41\u0020\U0001F600\nHERE"`;
  expect(offsetInScalar(file, 0, parse(file) as string, { line: 2, column: 1 })).toBe(file.indexOf('HERE'));
});
