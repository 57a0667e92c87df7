import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { findUserObject } from '../../../src/core/render/into.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';
import { sweep } from '../../support/sweep.ts';

function merge(text: string, change: (object: any) => void, name = 'a') {
  const diagnostics: Diagnostic[] = [];
  const user = findUserObject({ file: 'f', text }, { kinds: ['Thing'], name }, diagnostics);
  const after = structuredClone(user?.object.value ?? {});
  change(after);
  return { text: user?.write(after, diagnostics), after, codes: diagnostics.map(({ code }) => code) };
}

describe("merging into a user's YAML", () => {
  it('leaves what stays as it is written', () => {
    const lines = [
      'kind: Other',
      '---',
      'kind: Thing',
      'old: 1',
      'list:',
      "  - 'x' # first",
      '  - y: 1',
      '    z: 2',
      '  # last',
      "  - 'w'",
      '',
    ];
    const { text } = merge(lines.join('\n'), (object) => {
      delete object.old;
      object.list.splice(1, 1);
    });
    expect(text).toBe(lines.filter((line) => !/old|y:|z:/.test(line)).join('\n'));
  });

  it('chooses among several by name, in a List too', () => {
    const text = stringify({ kind: 'List', items: ['b', 'a'].map((name) => ({ kind: 'Thing', metadata: { name } })) });
    expect(parse(merge(text, (object) => (object.n = 1)).text!).items.map(({ n }: any) => n)).toEqual([undefined, 1]);
    expect(merge(text, () => {}, 'c').codes).toEqual(['choose-pool']);
  });

  it.each([
    ['kind: Other\n', 'unrecognised-input'],
    ['kind: [Thing\n', 'syntax'],
    ['kind: Thing\na: 1\na: 2\n', 'duplicate-key'],
  ])('refuses %j', (text, code) => {
    expect(merge(text, () => {})).toMatchObject({ text: undefined, codes: [code] });
  });

  it('gives the wanted value for any two values, in block and flow style and with aliases', () => {
    let state = 1;
    const pick = (count: number) => (state = (state * 48271) % 2147483647) % count;
    const some = (depth: number): unknown => {
      const kind = pick(depth > 2 ? 1 : 3);
      if (kind === 0) return [1, 'text', 'two\nlines\n', null, '#'][pick(5)];
      const items = Array.from({ length: pick(4) }, () => some(depth + 1));
      return kind === 1 ? items : Object.fromEntries(items.map((item) => ['abcd'[pick(4)], item]));
    };
    for (let round = 0; round < sweep(300, 5000); round++) {
      const shared = some(1);
      const before = { kind: 'Thing', spec: { a: shared, b: some(0), c: shared } };
      const style = { collectionStyle: pick(4) === 0 ? 'flow' : 'any', indentSeq: pick(2) === 0 } as const;
      const text = `${stringify(before, style)}---\nkind: Other # stays\n`;
      const result = merge(text, (object) => (object.spec = { b: some(0), c: object.spec.c, d: some(1) }));
      expect(parseAllDocuments(result.text ?? '')[0]?.toJS(), text).toEqual(result.after);
      expect(result.text).toContain('# stays');
    }
  });
});
