import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cpusIn, formatCpuSet, HIGHEST_CPU, parseCpuSet } from '../../../src/core/values/cpu-set.ts';
import { parseDuration } from '../../../src/core/values/duration.ts';
import { parseGoInteger } from '../../../src/core/values/go-syntax.ts';
import { parseIp } from '../../../src/core/values/ip.ts';
import { formatBytes, isIntegerSpelling, ONE, parseQuantity } from '../../../src/core/values/quantity.ts';

const SEEDED = { seed: 1, numRuns: 300 };

describe('quantities', () => {
  it.each([
    ['1.5Gi', 1610612736n * ONE],
    ['100m', ONE / 10n],
    ['1e3', 1000n * ONE],
    ['1E', 10n ** 18n * ONE],
    ['-.5k', -500n * ONE],
    ['0.1n', 1n],
    ['9007199254740993', 9007199254740993n * ONE],
    ['Mi', 0n],
    ['', undefined],
    ['1K', undefined],
    ['1MB', undefined],
    ['1 Gi', undefined],
    ['1e999999999', undefined],
  ])('%j is %s', (text, size) => expect(parseQuantity(text)).toBe(size));

  it.each([
    ['1536Mi', true],
    ['1.5G', true],
    ['1.5Gi', false],
    ['1000m', false],
  ])('%s as an integer: %s', (text, isInteger) => expect(isIntegerSpelling(text)).toBe(isInteger));

  it('read back as they were written', () => {
    const sizes = fc.tuple(fc.bigInt(-(2n ** 30n), 2n ** 30n), fc.constantFrom(1n, ONE, ONE << 10n, ONE << 30n));
    fc.assert(
      fc.property(sizes, ([count, unit]) => parseQuantity(formatBytes(count * unit)) === count * unit),
      SEEDED,
    );
  });
});

it.each([
  ['1h30m', 5400n * ONE],
  ['1.5s', (3n * ONE) / 2n],
  ['-.5ms', -500_000n],
  ['0', 0n],
  ['1µs', 1000n],
  ['1', undefined],
  ['1d', undefined],
  ['s', undefined],
  ['1s1', undefined],
  ['', undefined],
  ['9999999h', undefined],
])('the duration %j is %s', (text, nanoseconds) => expect(parseDuration(text)).toBe(nanoseconds));

it.each([
  ['010', 8n],
  ['0X1f', 31n],
  ['-0b11', -3n],
  ['1_000', 1000n],
  ['09', undefined],
  ['1__0', undefined],
  ['1.0', undefined],
])('the Go integer %j is %s', (text, value) => expect(parseGoInteger(text)).toBe(value));

it.each([
  ['10.0.0.01', 4],
  ['::ffff:1.2.3.4', 4],
  ['fd00::1', 6],
  ['::', 6],
  ['1.2.3.256', undefined],
  ['1::2::3', undefined],
  ['fe80::1%a', undefined],
  ['', undefined],
])('the address %j has family %s', (text, family) => expect(parseIp(text)?.family).toBe(family));

it('durations add up their terms exactly', () => {
  const units = { h: 3600n * ONE, m: 60n * ONE, s: ONE, ms: 1_000_000n, us: 1000n, ns: 1n };
  const term = fc.tuple(fc.bigInt(0n, 99_999n), fc.constantFrom(...Object.entries(units)));
  const property = fc.property(fc.array(term, { minLength: 1, maxLength: 8 }), (terms) => {
    const text = terms.map(([count, [name]]) => `${count}${name}`).join('');
    const total = terms.reduce((sum, [count, [, size]]) => sum + count * size, 0n);
    expect(parseDuration(text)).toEqual(total);
    expect(parseDuration(`-${text}`)).toEqual(-total);
  });
  fc.assert(property, SEEDED);
});

it.each(['9', '0', '.', '1e', '1s', '0-8191,', '-'])('a long run of %j is refused', (piece) => {
  const text = `${piece.repeat(100_000)}!`;
  expect(parseQuantity(text)).toEqual(undefined);
  expect(parseDuration(text)).toEqual(undefined);
  expect(parseCpuSet(text)).toEqual(undefined);
});

describe('CPU sets', () => {
  it.each(['3-1', '0,', '0, 1', '-1', '8192', '0-99999999999', 'a'])('refuse %j', (text) =>
    expect(parseCpuSet(text)).toBeUndefined(),
  );

  it('are exact up to the highest CPU', () => {
    const property = fc.property(fc.uniqueArray(fc.oneof(fc.nat(HIGHEST_CPU), fc.nat(40))), (cpus) => {
      const set = parseCpuSet(cpus.join(','))!;
      expect(cpusIn(set)).toEqual(cpus.toSorted((a, b) => a - b));
      expect(parseCpuSet(formatCpuSet(set))).toBe(set);
    });
    fc.assert(property, SEEDED);
  });
});

it('no parser throws, whatever the text', () => {
  const text = fc.string({ unit: fc.constantFrom(...'0123456789+-.,:_eEimsxKG '.split('')) });
  const parsers = [parseQuantity, isIntegerSpelling, parseDuration, parseCpuSet, parseGoInteger, parseIp];
  fc.assert(
    fc.property(text, (input) => {
      expect(() => parsers.map((parse) => parse(input))).not.toThrow();
    }),
    { seed: 1, numRuns: 3000 },
  );
});
