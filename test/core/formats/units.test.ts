// Unit files: what we write reads back the same, and what we read is what systemd would.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  commandWord,
  listSetting,
  malformedLines,
  parseUnit,
  unitWord,
  writeUnit,
} from '../../../src/core/formats/unit.ts';
import type { WrapperRule } from '../../../src/core/kubelet/override.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { editCommand, readCommand } from '../../../src/core/mutate/unit-command.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const PIECES = [...' \t\n\r"\'\\#;%$=[]{}axé\u00a0\u2028\u007f'.split(''), '\\\n', '\\x41', '${A}', '%i', '--'];
const awkward = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 8 });

const at = startOf('test');
const read = (unit: string) => readCommand(unit, at, releaseOf(34));
const flagsOf = (unit: string) => read(unit)?.flags.map(({ name, text }) => `${name}=${text}`);
const edit = (unit: string, rules: WrapperRule[]) => editCommand(unit, read(unit)!, rules);
const rule = (action: WrapperRule['action'], flag: string, text?: string): WrapperRule => ({ action, flag, text, at });
const service = (words: string[]) => writeUnit([['Service', [['ExecStart=/kubelet', ...words].join(' \\\n  ')]]]);

/** A second reader, which leans on JSON's escapes. A sign that systemd would expand shows as EXPANDED. */
function wordsOf(value: string, signs: RegExp): string[] {
  return (value.match(/"(?:\\.|[^"\\])*"|[^ ]+/g) ?? []).map((word) => {
    const json = word.replace(/\\(.)/g, (escape, letter) => (letter === 'x' ? '\\u00' : escape));
    const text: string = JSON.parse(word.startsWith('"') ? json : `"${json}"`);
    return text.replace(signs, (sign) => (sign.length === 2 ? sign[0]! : 'EXPANDED'));
  });
}

describe('a unit', () => {
  it.each([
    ['unitWord', unitWord, /%%?/g],
    ['commandWord', commandWord, /%%?|\$\$?/g],
  ])('reads back the words of %s', (_name, write, signs) => {
    const property = fc.property(fc.array(awkward), (words) => {
      const unit = service(words.map(write));
      expect(malformedLines(unit)).toEqual([]);
      expect(parseUnit(unit).map(({ value }) => wordsOf(value, signs))).toEqual([['/kubelet', ...words]]);
    });
    fc.assert(property, SEEDED);
  });

  it('of any text is read and edited without a crash', () => {
    const property = fc.property(fc.array(awkward), (parts) => {
      const unit = `[Service]\nExecStart=/kubelet ${parts.join('')}`;
      expect(() => [parseUnit(unit), malformedLines(unit), edit(unit, [rule('add', 'v', '2')])]).not.toThrow();
    });
    fc.assert(property, SEEDED);
  });

  it.each([' ', '\\', '\\"', '\\\n', '#\n', '--v=1 ', '\nA=b'])('is read after a long run of %j', (piece) => {
    const unit = `[Service]\nExecStart=/old ${piece.repeat(50_000)}\n\nA=\nA=c\nExecStart=/kubelet --v=2`;
    expect(listSetting(parseUnit(unit), 'Service', 'A')).toEqual(['c']);
    expect(flagsOf(unit)).toEqual(['v=2']);
  });
});

describe("a unit's command", () => {
  it.each([
    ['ExecStart=/kubelet --node-ip ${IP} --v=2 $MORE', ['node-ip=${IP}', 'v=2']],
    ["ExecStart=/kubelet --root-dir=a\\sb\\x41\\101\\d '--v=\\'' ", ['root-dir=a bAA\\d', "v='"]],
    ['# old \\\nExecStart=/kubelet --v=2', ['v=2']],
    ['ExecStart=/kubelet --root-dir=a\\\\\nUser=root', ['root-dir=a\\']],
    ['ExecStart=/kubelet \\\r\n# --v=1 \\\r\n --v=2\r\n', ['v=2']],
    ['ExecStart=/kubelet --v=2\n[X-Other]\nExecStart=/other', ['v=2']],
    ['ExecStart=/kubelet\nExecStart=', undefined],
  ])('%j has the flags %j', (lines, flags) => expect(flagsOf(`[Service]\n${lines}`)).toEqual(flags));

  it('loses a flag with the variable that is its value, and nothing else', () => {
    const unit = service(['--node-ip ${IP}', '--v=2', '$MORE']);
    expect(edit(unit, [rule('drop', 'node-ip')])).toBe(service(['--v=2', '$MORE']));
  });

  it('reads back an edit, and a second one changes nothing', () => {
    const words = fc.oneof(
      awkward.map((text) => commandWord(`--provider-id=${text}`)),
      fc.constantFrom('--v 2', '$MORE', '--root-dir /a', '--eviction-hard=a<1', '--register-with-taints=x:NoSchedule'),
    );
    const others = fc.subarray([
      rule('drop', 'v'),
      rule('extend', 'eviction-hard', 'memory.available<5%'),
      rule('join', 'register-with-taints', 'a:NoSchedule'),
      rule('join', 'register-with-taints', 'b=c:NoExecute'),
    ]);
    const property = fc.property(fc.array(words), others, awkward, (line, chosen, text) => {
      const rules = [...chosen, rule('drop', 'root-dir'), rule('add', 'root-dir', text)];
      const edited = edit(service(line), rules);
      const named = (unit: string, name: string) => flagsOf(unit)!.filter((flag) => flag.startsWith(`${name}=`));
      expect(named(edited, 'root-dir')).toEqual([`root-dir=${text}`]);
      expect(named(edited, 'provider-id')).toEqual(named(service(line), 'provider-id'));
      expect(edit(edited, rules)).toBe(edited);
    });
    fc.assert(property, SEEDED);
  });
});
