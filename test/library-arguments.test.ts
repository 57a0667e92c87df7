import { describe, expect, it } from 'vitest';
import * as library from '../src/index.ts';
import { profileText } from './support/documents.ts';

const { check, mutate, parse, render } = library as unknown as Record<string, (...args: unknown[]) => any>;
const PROFILE = profileText('kubelet: {config: {maxPods: 50}}');
const loop: Record<string, unknown> = {};
loop.self = loop;

const WRONG_INPUTS = Object.entries({
  null: null,
  undefined: undefined,
  number: 7,
  boolean: true,
  symbol: Symbol('x'),
  function: () => PROFILE,
  promise: Promise.resolve(PROFILE),
  map: new Map(),
  buffer: Buffer.from(PROFILE),
  loop,
  bigint: { spec: 1n },
}).map(([name, input]) => ({ name, input }));

describe('a wrong argument to the library', () => {
  it.each(WRONG_INPUTS)('gives a diagnostic from every export: $name', ({ input }) => {
    for (const call of Object.values(library) as ((...args: unknown[]) => any)[]) {
      expect(call(input, { to: 'files' }).diagnostics).toMatchObject([{ code: 'unrecognised-input', file: 'input-1' }]);
    }
  });

  it.each([{ content: null }, { file: 'a', content: 7 }, { file: 7, content: PROFILE }])(
    'refuses the file %j',
    (file) => {
      expect(parse!(file)).toMatchObject({ profiles: [], diagnostics: [{ code: 'unrecognised-input' }] });
      expect(mutate!('{}', { provider: file })).toMatchObject({
        result: undefined,
        diagnostics: [{ file: 'input-2' }],
      });
    },
  );

  it.each([
    ['options', undefined],
    ['options', null],
    ['options.to', {}],
    ['options.to', { to: 'constructor' }],
    ['options.allowMissing', { to: 'files', allowMissing: 7 }],
    ['options.kubeletVersion', { to: 'files', kubeletVersion: 1.3 }],
    ['options.machine', { to: 'files', machine: 'large' }],
    ['options.nodeLabels', { to: 'files', nodeLabels: 'a=b' }],
  ])('names %s in %j', (path, options) => {
    expect(render!(PROFILE, options)).toMatchObject({ outputs: [], diagnostics: [{ code: 'invalid-value', path }] });
  });

  it('reports every wrong argument in one call', () => {
    const { diagnostics } = check!([PROFILE, null], { flags: ['--v=2'] });
    expect(diagnostics).toMatchObject([{ file: 'input-2' }, { path: 'options.flags' }]);
    expect(check!(PROFILE, { machine: loop }).diagnostics).toMatchObject([{ file: 'machine' }]);
    expect(mutate!('{}', null).diagnostics).toMatchObject([{ path: 'options' }]);
  });

  it('takes null for an option that is not given', () => {
    expect(check!(PROFILE, { flags: null, machine: null, nodeLabels: null }).diagnostics).toEqual([]);
  });
});
