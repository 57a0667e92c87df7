// The quick YAML reader against the parser, and the limit on values.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import type { Located } from '../../../src/core/formats/located.ts';
import { MOST_VALUES } from '../../../src/core/formats/source.ts';
import { hasTooManyValues } from '../../../src/core/formats/yaml-count.ts';
import { readFullYaml, type YamlDocument } from '../../../src/core/formats/yaml-full.ts';
import { readYaml } from '../../../src/core/formats/yaml-read.ts';
import { readSimpleYaml } from '../../../src/core/formats/yaml-simple.ts';
import { getAt, type Path } from '../../../src/core/values/json.ts';

const SAMPLE = `# A comment
---
kind: A  # another
spec:
  list:
  - a b
  - name: "x\\n"
    'on': [1.30, yes, {a: b, c: []}]

    text: |
      one
       # two

      three
  - |-
    four
  deep:
    -   --v=2
    - http://a:1/b#c
---
{"a": [1, "b"],
  "c": {}}
`;
const PIECES = [
  ...Array.from(' \n\n-:#,[]{}"\'|>&*!?%@`\\~.a1\té'),
  ...'  ;- ;: ; #;\n  ;\n- ;\n---\n;\n...\n;---;a: ;<<;null;.inf;|\n;\n#\n'.split(';'),
];

function placesIn(document: Located, path: Path): unknown[] {
  const value = getAt(document.value, path);
  const steps = Array.isArray(value) ? [...value.keys()] : Object.keys(typeof value === 'object' ? (value ?? {}) : {});
  const parts = [undefined, 'key', { line: 1, column: 1 }] as const;
  const places = [document.spelling(path), ...parts.map((part) => document.at(path, part))];
  return [places, ...steps.flatMap((step) => placesIn(document, [...path, step]))];
}

function everythingIn(documents: YamlDocument[]): string {
  return JSON.stringify(
    documents.map(({ content, diagnostics }) => [content?.value, diagnostics, content && placesIn(content, [])]),
  );
}

/** Whether the quick reader took the text. */
function compare(text: string): boolean {
  if (!readSimpleYaml(text)) return false;
  expect(everythingIn(readYaml({ file: '', text }))).toBe(everythingIn(readFullYaml({ file: '', text })));
  return true;
}

describe('the quick reader', () => {
  const word = fc.oneof(fc.constantFrom('a', 'b', 'c d', 'no', '1.0', '', 'x\ny\n', 'x\n y', '-a'), fc.integer());
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, word, tie('map'), fc.array(tie('value'), { maxLength: 3 })),
    map: fc.dictionary(fc.constantFrom('a', 'b', 'c.d/e', 'f g'), tie('value'), { minKeys: 1, maxKeys: 3 }),
  }));
  const style = fc.record({ indentSeq: fc.boolean(), indent: fc.integer({ min: 1, max: 4 }) });
  const written = fc.tuple(map, style).map(([value, options]) => stringify(value, options));
  const json = map.map((value) => JSON.stringify(value, null, 1));
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...PIECES));

  it('takes the usual forms', () => {
    expect(compare(SAMPLE)).toBe(true);
  });

  it('does not take an indented --- for a separator', () => {
    expect(compare('  ---\na: b\n')).toBe(false);
  });

  it("gives the parser's values and positions, or nothing, however a file is damaged", () => {
    let taken = 0;
    const texts = fc.oneof(fc.constant(SAMPLE), written, json);
    const property = fc.property(texts, fc.array(edit, { maxLength: 3 }), (original, edits) => {
      const damaged = edits.reduce((text, [place, removed, piece]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + piece + text.slice(at + removed);
      }, original);
      if (compare(damaged)) taken++;
    });
    fc.assert(property, { seed: 1, numRuns: 1500 });
    expect(taken).toBeGreaterThan(200);
  });
});

describe('the limit on values', () => {
  it.each([
    ['a flow list', '[1, 2, [], 4,]'],
    ['a block list', '- a\n-\n- - b\n'],
    ['a map', 'a: 1\nb:\n  c: &x !!str y\n? d\n'],
    ['JSON', '{"a": {"b": [1]}, "c": {}}'],
    ['documents', '---\n---\n---\n---\n'],
    ['signs in text and comments', '- "[,,:"\n# - - -\n- |\n  - a: b\n- c\n- d\n'],
  ])('counts four in %s', (_name, text) => {
    expect([3, 4].map((most) => hasTooManyValues(text, most))).toEqual([true, false]);
  });

  it.each(['- a\n', '-\n'])('refuses a file that has more of %j', (item) => {
    const text = item.repeat(MOST_VALUES + 1);
    expect(readYaml({ file: '', text })).toMatchObject([{ diagnostics: [{ code: 'input-limit' }] }]);
  });
});
