import { describe, expect, it } from 'vitest';
import { decodeText, readSource } from '../../../src/core/formats/source.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';

describe('decoding', () => {
  it.each([
    ['Latin-1', Buffer.from('a: 1\r\nb: é\n', 'latin1'), 2],
    ['UTF-16 with no byte-order mark', Buffer.from('a: 1\n', 'utf16le'), 1],
    ['UTF-16 that is cut short', Buffer.from('\uFEFFa: 1\nb', 'utf16le').subarray(0, -1), 2],
  ])('refuses %s', (_name, content, line) => {
    const diagnostics: Diagnostic[] = [];
    expect(readSource({ file: 'a', content }, diagnostics)).toBeUndefined();
    expect(diagnostics).toMatchObject([{ code: 'not-text', line }]);
    expect(decodeText(content)).toBeUndefined();
  });

  it('keeps a replacement character that the file really holds', () => {
    expect(decodeText(Buffer.from('a\uFFFD'))).toBe('a\uFFFD');
  });
});
