// The signs by which a folder's node configuration is found.
import { expect, it } from 'vitest';
import { isPlainlyNodeConfiguration, isWorthParsing } from '../../../src/core/check/repo-markers.ts';

it("finds Talos's JSON patch when it is written in JSON", () => {
  expect(isWorthParsing('a.json', '[{"op":"add","path":"/machine/sysctls","value":{}}]')).toBe(true);
});

it.each([
  ['configs:\n  m.example: [', true],
  ['helm:\n  - [', false],
])('takes a broken registries.yaml with %j for node configuration: %s', (text, expected) => {
  expect(isPlainlyNodeConfiguration('nodes/registries.yaml', text)).toBe(expected);
});
