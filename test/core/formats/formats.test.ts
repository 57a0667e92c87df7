import fc from 'fast-check';
import { parse as parseToml } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { KUBECTL_FORMS } from '../../support/kubectl-forms.ts';
import { readFlagFile, readFlagText } from '../../../src/core/formats/flag-file.ts';
import { tomlString } from '../../../src/core/formats/toml.ts';
import { readYaml } from '../../../src/core/formats/yaml-read.ts';
import { writeYaml } from '../../../src/core/formats/yaml-write.ts';

const SEEDED = { seed: 1, numRuns: 500 };
const PIECES = [
  ...' \t\n\r"\'\\#:-?,[]{}&*!|>%@`$=<.0189eExy~é\u0085\u2028\u007f'.split(''),
  'no',
  '1e3',
  '<<',
  '---',
  '2001-01-01',
  '--a',
  'A=',
];
const awkward = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 8 });
const read = (text: string) => readYaml({ file: 'f', text })[0]?.content?.value;

describe('YAML', () => {
  it.each([
    ['yes', true],
    ['n', false],
    ['Off', false],
    ['~', null],
    ['0644', 420],
    ['0o17', 15],
    ['0X1F', 31],
    ['1_000', 1000],
    ['089', 89],
    ['1e3', 1000],
    ['.5', 0.5],
    ['e3', 'e3'],
    ['.', '.'],
    ['._5', '._5'],
    ['1:30', '1:30'],
    ['2001-01-01', '2001-01-01'],
    ['!!str 1', '1'],
    ['"no"', 'no'],
  ])('reads %s as Kubernetes does', (text, value) => expect(read(`a: ${text}`)).toEqual({ a: value }));

  it.each(KUBECTL_FORMS)('reads %j as kubectl does', (text, ...values) => {
    expect(readYaml({ file: 'f', text }).map(({ content }) => content?.value)).toEqual(values);
  });

  it.each([
    ['a:\n|\n  x\n', 2, 'level with its key'],
    ['a: &x k\n*x: 2\nb: 1\n', 2, 'alias is used as a key'],
    ['a: &x k\nb: {*x: 2}\n', 2, 'alias is used as a key'],
    ['a: 1\u2028b: 2\n', 1, 'line separator'],
    ['# kubectl drops the second\n{"a":1}\n{"a":2}\n', 3, 'follows another'],
    ['a: [\n1]\nb: "x\nc: 1\nd: "y"\ne: 1\n', 3, 'Missing closing'],
    ['a: "x\ny"\nb:\n  c: [1\n  d: 2\n  e: 3\n', 5, 'end with a ]'],
  ])('names the place and the cause for %j', (text, line, cause) => {
    expect(readYaml({ file: 'f', text }).at(-1)?.diagnostics).toMatchObject([
      { code: 'syntax', line, message: expect.stringContaining(cause) },
    ]);
  });

  it.each(['a: *s3cret', 'a: |s3cret', 'a: !s3cret!x y', 'a: "\\Us3cret12"', '{}\n\n# c\n"s3cret"', 'a: [1]s3cret'])(
    'does not quote %j in its message',
    (text) => {
      const { diagnostics = [] } = readYaml({ file: 'f', text }).at(-1) ?? {};
      expect(diagnostics.length).toEqual(1);
      expect(JSON.stringify(diagnostics).includes('s3cret')).toEqual(false);
    },
  );

  it('reads back as written, in all three dialects', () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        awkward,
        awkward.map((text) => `a${text}b\n`),
        fc.integer(),
        fc.constantFrom(true, null, 0.5, 1e21, 1e-7),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(
          awkward.filter((key) => key !== '<<'),
          tie('value'),
          { maxKeys: 3 },
        ),
      ),
    }));
    const property = fc.property(value, (inner) => {
      const text = writeYaml({ a: inner } as any);
      for (const result of [read(text), parse(text, { version: '1.1' }), parse(text)]) {
        expect(result).toEqual({ a: inner });
      }
    });
    fc.assert(property, SEEDED);
  });

  it('never throws', () => {
    fc.assert(
      fc.property(fc.array(awkward), (parts) => {
        expect(() => read(parts.join(''))).not.toThrow();
      }),
      { seed: 1, numRuns: 3000 },
    );
  });
});

it('TOML strings read back as written', () => {
  fc.assert(
    fc.property(awkward, (text) => parseToml(`a = ${tomlString(text)}`).a === text),
    SEEDED,
  );
});

describe('flags', () => {
  it('split back into the words that were quoted', () => {
    const property = fc.property(fc.array(awkward), (words) => {
      const line = words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
      expect(readFlagText('f', line, []).map(({ text }) => text)).toEqual(words);
    });
    fc.assert(property, SEEDED);
  });

  const wordsIn = (text: string) => readFlagFile({ file: 'f', text }, []).map((word) => word.text);

  it.each([
    ['"--a=1" --b=2', ['--a=1--b=2']],
    ['"--a " "--b" ', ['--a', '--b']],
    ['\\\n"--a --b"', ['--a --b']],
    ['"--a \\\n --b"', ['--a', '--b']],
    ["'--a \\\n --b'", ['--a', '\n', '--b']],
    [`"--a='x\\y'"`, ['--a=xy']],
  ])('in the variable %j are those that systemd passes on', (value, words) => {
    expect(wordsIn(`KUBELET_ARGS=${value}\n`)).toEqual(words);
  });

  it('read back from a variable, through both rounds of unquoting', () => {
    const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&')}"`;
    const property = fc.property(fc.array(awkward), (words) => {
      expect(wordsIn(`KUBELET_ARGS=${quoted(words.map(quoted).join(' '))}\n`)).toEqual(words);
    });
    fc.assert(property, SEEDED);
  });

  it.each([' ', '\n', '\\\n', '""', '#\n', 'B=\n'])('are found after a long run of %j', (piece) => {
    expect(wordsIn(`A=${piece.repeat(200_000)}\nKUBELET_ARGS=--a`)).toEqual(['--a']);
  });

  it('never throw', () => {
    const property = fc.property(fc.array(awkward), (parts) => {
      expect(() => readFlagFile({ file: 'f', text: parts.join('') }, [])).not.toThrow();
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});
