import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { expect, it } from 'vitest';
import { CLI, run, scratch } from '../support/run.ts';

const profile = (name: string) =>
  `apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: ${name}}\nspec: {kubelet: {config: {podPidsLimit: 4096}}}\n`;
const SCRIPT = '#!/bin/sh\ntrue\n';

function folder() {
  const cwd = scratch({ 'in/a.yaml': profile('a'), 'b.yaml': profile('b'), 'a.mime': SCRIPT });
  const render = (words: string) => run('sh', ['-c', `'${process.execPath}' '${CLI}' render ${words}`], { cwd });
  return { cwd, render };
}

it.each([
  ['in/a.yaml --to nodeadm --into a.mime >> a.mime', /redirected to a\.mime/],
  ['in/a.yaml --to nodeadm --into none.mime', /none\.mime/],
  ['- --to nodeadm --into -', /standard input can be given for only one/],
  ['in/a.yaml --to nodeadm --into a.mime --out .', /a\.mime/],
])('render %s fails, and leaves the file alone', async (words, message) => {
  const { cwd, render } = folder();
  const { status, stderr } = await render(words);
  expect(stderr).toMatch(message);
  expect(status).not.toBe(0);
  expect(readFileSync(`${cwd}/a.mime`, 'utf8')).toBe(SCRIPT);
});

it('keeps what was private in the file private', async () => {
  const { cwd, render } = folder();
  chmodSync(`${cwd}/a.mime`, 0o600);
  expect((await render('in/a.yaml --to nodeadm --into a.mime > new.mime')).status).toBe(0);
  expect(statSync(`${cwd}/new.mime`).mode & 0o777).toBe(0o600);
});

it('gives each profile a subfolder where their files have the same names', async () => {
  const { cwd, render } = folder();
  expect((await render('in/a.yaml b.yaml --to aks --out out')).status).toBe(0);
  expect(readdirSync(`${cwd}/out`).toSorted()).toEqual(['.nodetailor-render.json', 'a', 'b']);
});

it.each(['cloud-init', 'ignition'])('renders a folder again that holds its own output for %s', async (to) => {
  const { render } = folder();
  await render(`in --to ${to} --out in`);
  expect(await render(`in --to ${to} --out in`)).toMatchObject({ status: 0, stdout: expect.stringContaining('in/a.') });
});
