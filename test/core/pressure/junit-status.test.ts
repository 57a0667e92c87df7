import { expect, it } from 'vitest';
import { junitStatus } from '../../../src/core/pressure/telescope/junit-status.ts';

it('expands no entity', () => {
  const entities = Array.from({ length: 12 }, (_, n) => `<!ENTITY e${n + 1} "${`&e${n};`.repeat(10)}">`).join('');
  const xml = (failures: string) =>
    `<!DOCTYPE testsuite [<!ENTITY e0 "0">${entities}]><testsuite failures="${failures}">&e12;</testsuite>`;
  expect(junitStatus(xml('1'))).toEqual({ status: 'failure' });
  expect(junitStatus(xml('&e0;'))).toHaveProperty('fault');
});

it.each([
  ['\uFEFF<?xml version="1.0"?>\r\n<testsuite\r\n failures="0">\r\n</testsuite>\r\n', { status: 'success' }],
  [
    '<testsuite failures="0"><testcase name="a &lt; b"><failure>x &amp; y</failure></testcase></testsuite>',
    { status: 'success' },
  ],
  [
    '<testsuites><testsuite failures="0"/><testsuite/></testsuites>',
    { fault: expect.stringContaining('no whole number') },
  ],
  ['<testsuites><testsuite failures="0"/>', { fault: expect.stringContaining('cut short') }],
  ['<testsuite failures="0"/><testsuite fail', { fault: expect.stringContaining('cut short') }],
  ['<testsuite failures="0"/><!-- cut', { fault: expect.stringContaining('cut short') }],
])('reads %j', (xml, expected) => {
  expect(junitStatus(xml)).toEqual(expected);
});
