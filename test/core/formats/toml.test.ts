import { describe, expect, it } from 'vitest';
import { readToml } from '../../../src/core/formats/toml.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';

function read(text: string) {
  const diagnostics: Diagnostic[] = [];
  return { document: readToml({ file: 'a.toml', text }, diagnostics), diagnostics };
}

describe('readToml', () => {
  const TEXT =
    'server = "ca = 1" # ca = 2\nca = ["a", "b"]\n[host."x.y"]\n  header = { k = "v" }\n[[l]]\n[[l]]\nz.w = 1\n';

  it.each([
    [['ca'], 2, 1],
    [['ca', 1], 2, 12],
    [['host', 'x.y'], 3, 7],
    [['host', 'x.y', 'absent'], 3, 7],
    [['host', 'x.y', 'header', 'k'], 4, 14],
    [['l', 1, 'z', 'w'], 7, 3],
  ])('finds %j at %i:%i', (path, line, column) => {
    expect(read(TEXT).document?.at(path)).toMatchObject({ line, column });
  });

  it.each(['h = { a = "1", }', 'h = {\n a = "1" }', 'h = "\\e"'])(
    'reports %j, which needs TOML 1.1, and reads on',
    (text) => {
      const { document, diagnostics } = read(text);
      expect(diagnostics).toMatchObject([{ code: 'syntax' }]);
      expect(document?.value).toHaveProperty('h');
    },
  );

  it.each([
    ['```toml\na = 1\n```', 'Markdown code fence'],
    ['a =\u00a01', 'no-break space'],
    ['[a]\n\u00a0b = 1', 'no-break space'],
  ])('names what pasting left in %j', (text, cause) => {
    expect(read(text).diagnostics[0]?.message).toContain(cause);
  });

  it('keeps a key named __proto__ away from other objects', () => {
    read('[__proto__]\nleaked = 1\n');
    expect({}).not.toHaveProperty('leaked');
  });

  it('refuses a file over its limit', () => {
    expect(read(`a = "${'x'.repeat(256 * 1024)}"`).diagnostics).toMatchObject([{ code: 'input-limit' }]);
  });
});
