import { describe, expect, it } from 'vitest';
import { readFlagFile } from '../../../src/core/formats/flag-file.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';

describe('text in a flag file that does not do what it seems to', () => {
  it.each([
    ['KUBELET_ARGS="--root-dir=/a\u00a0--max-pods=5"', [{ code: 'ignored-value', column: 28 }]],
    ['--root-dir=/a\u00a0--max-pods=5', [{ code: 'ignored-value', column: 14 }]],
    ['KUBELET_ARGS="--root-dir=/a" # checked', [{ code: 'needs-attention', column: 30 }]],
    ['KUBELET_ARGS=--root-dir=/a#b', []],
    ['--root-dir=/a # checked', []],
  ])('%j gives %j', (text, expected) => {
    const diagnostics: Diagnostic[] = [];
    readFlagFile({ file: 'a', text }, diagnostics);
    expect(diagnostics).toMatchObject(expected);
  });
});
