import { expect, it } from 'vitest';
import { prunedFields } from '../../../src/core/rollout/pruning.ts';

const SCHEMA = {
  properties: {
    rollout: { properties: { soak: { type: 'string' } } },
    files: { items: { properties: { path: { type: 'string' } } } },
    sysctls: { additionalProperties: { type: 'string' } },
    config: { 'x-kubernetes-preserve-unknown-fields': true },
  },
};

it.each([
  [{ rollout: { soak: '1m' }, files: [{ path: '/a' }], sysctls: { 'a.b': '1' } }, []],
  [{ config: { any: [{ thing: 1 }] } }, []],
  [{ labels: { a: 'b' } }, ['spec.labels']],
  [{ rollout: { soak: '1m', newer: false } }, ['spec.rollout.newer']],
  [{ files: [{ path: '/a' }, { path: '/b', newer: {} }] }, ['spec.files[1].newer']],
  [{ constructor: 1 }, ['spec.constructor']],
])('an older CRD drops from %j the fields %j', (spec, fields) => {
  expect(prunedFields(spec as any, SCHEMA as any, ['spec'])).toEqual(fields);
});
