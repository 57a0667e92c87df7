import { expect, it } from 'vitest';
import { parseConfigz } from '../../src/kube/configz.ts';

it.each([
  ['{"kubeletconfig":{"maxPods":5}}', { maxPods: 5 }],
  ['<html>', '/configz did not answer with JSON'],
  ['{}', '/configz holds no kubelet configuration'],
  ['null', '/configz holds no kubelet configuration'],
  ['{"kubeletconfig":"text"}', '/configz holds no kubelet configuration'],
])('reads %s', (body, expected) => {
  expect(parseConfigz(body)).toEqual(expected);
});
