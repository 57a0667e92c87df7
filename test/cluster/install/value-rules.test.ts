// The CRD's patterns against the parsers that `check` uses. test/real/crd-values.test.ts asks a real API server.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { definitions } from '../../../src/cluster/install/manifests/crds.ts';
import { parseDuration } from '../../../src/core/values/duration.ts';
import { parseQuantity } from '../../../src/core/values/quantity.ts';
import { sweep } from '../../support/sweep.ts';

const crd: any = definitions().find(({ spec }: any) => spec.names.kind === 'NodeProfile');
const spec = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
const config = spec.kubelet.properties.config.properties;

const DURATION_PARTS = ['0', '1', '25', '.', '+', '-', ' ', 'ns', 'us', '\u00b5s', 'ms', 's', 'm', 'h', 'd', 'M'];
const QUANTITY_PARTS = ['0', '1', '.', '+', '-', ' ', 'e', 'E', 'k', 'K', 'm', 'M', 'G', 'i', 'Gi', 'B', 'n'];
/** The patterns know few spellings of a negative zero, and no limit to an exponent. */
const isOdd = (text: string, value?: bigint) => (text.startsWith('-') && value === 0n) || /e[+-]?\d{4}/i.test(text);

it.each([
  ['rollout.soak', spec.rollout.properties.soak, DURATION_PARTS, parseDuration, false],
  ['syncFrequency', config.syncFrequency, DURATION_PARTS, parseDuration, true],
  ['kubeReserved', config.kubeReserved.additionalProperties, QUANTITY_PARTS, parseQuantity, false],
  ['containerLogMaxSize', config.containerLogMaxSize, QUANTITY_PARTS, parseQuantity, true],
])('takes for %s what the parser does', (_, { pattern }, parts, parse, mayBeNegative) => {
  const texts = fc.string({ unit: fc.constantFrom(...parts), minLength: 1, maxLength: 5 });
  const agrees = fc.property(texts, (text) => {
    const value = parse(text);
    fc.pre(!isOdd(text, value));
    expect(new RegExp(pattern).test(text), text).toBe(value !== undefined && (mayBeNegative || value >= 0n));
  });
  fc.assert(agrees, { seed: 1, numRuns: sweep(1000, 50_000) });
});

it('has the pattern on every duration under rollout', () => {
  const { properties } = spec.rollout;
  const durations = Object.keys(properties).filter((name) => /Timeout$|^soak$|^stableFor$/.test(name));
  expect(durations).toContain('gateTimeout');
  expect(durations.filter((name) => properties[name].pattern !== properties.soak.pattern)).toEqual([]);
});
