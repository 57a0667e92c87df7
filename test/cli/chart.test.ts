import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { nodetailor, scratch } from '../support/run.ts';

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

it('needs a folder', async () => {
  for (const args of [[], ['--out', '']]) expect((await nodetailor(['chart', ...args])).status).toBe(2);
});
