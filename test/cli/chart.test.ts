import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { nodetailor, output, scratch } from '../support/run.ts';

async function chartIn(folder: string) {
  expect(await nodetailor(['chart', '--out', folder])).toMatchObject({ status: 0, stderr: '' });
  return folder;
}

function templatesIn(folder: string): Buffer[] {
  return readdirSync(join(folder, 'templates')).map((name) => readFileSync(join(folder, 'templates', name)));
}

// An estimate, so that growth is noticed at once. test/real/helm.test.ts measures the real release.
it("leaves room in Helm's 1 MiB for a release", async () => {
  const folder = await chartIn(scratch());
  const [own, code] = [templatesIn(folder), templatesIn(join(folder, 'charts/code'))];
  const release = JSON.stringify([own.map((each) => each.toString('base64')), [...own, ...code].join('')]);
  expect(gzipSync(release).toString('base64').length).toBeLessThan(0.95 * 2 ** 20);
});

it('refuses to write over a file that was edited, and changes nothing', async () => {
  const folder = await chartIn(await chartIn(scratch()));
  writeFileSync(join(folder, 'values.yaml'), 'image: mine\n');
  const { status, stderr } = await nodetailor(['chart', '--out', folder]);
  expect([status, stderr]).toEqual([1, expect.stringContaining('values.yaml')]);
  expect(readFileSync(join(folder, 'values.yaml'), 'utf8')).toBe('image: mine\n');
});

it.each(['.env', 'templates/secret.yaml'])('refuses a folder that holds %s, which Helm would take', async (path) => {
  const folder = scratch({ [path]: 'mine\n' });
  const { status, stderr } = await nodetailor(['chart', '--out', folder]);
  expect([status, stderr]).toEqual([1, expect.stringContaining('new or empty folder')]);
  expect(readdirSync(folder)).toHaveLength(1);
});

it('can be written again after git has checked it out with core.autocrlf', async () => {
  const [cwd, copy] = [scratch(), scratch()];
  await output('git', ['init', '-q'], { cwd });
  await chartIn(cwd);
  await output('git', ['add', '.'], { cwd });
  await output('git', ['-c', 'core.autocrlf=true', 'checkout-index', '--all', `--prefix=${copy}/`], { cwd });
  expect(readFileSync(join(copy, 'Chart.yaml'), 'utf8')).not.toContain('\r');
  await chartIn(copy);
});

it('needs a folder', async () => {
  for (const args of [[], ['--out', '']]) expect((await nodetailor(['chart', ...args])).status).toBe(2);
});
