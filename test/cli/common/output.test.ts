import { statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { profileText } from '../../support/documents.ts';
import { CLI, run, scratch } from '../../support/run.ts';

const cwd = scratch({
  'large.yaml': profileText(`files: [{path: /a, content: ${'x'.repeat(200_000)}}]`),
  'private.yaml': profileText('files: [{path: /a, mode: "0600", content: x}]'),
  'bad.yaml': profileText(Array.from({ length: 400 }, (_, index) => `field${index}: 1`).join('\n')),
  'pod.yaml': `apiVersion: v1\nkind: Pod\n# ${'x'.repeat(5000)}\n`,
});
const shell = (script: string) =>
  run('bash', ['-c', `umask 022; nodetailor() { "${process.execPath}" "${CLI}" "$@"; }; ${script}`], { cwd });

describe('standard output', () => {
  it.each(['render large.yaml --to ignition', 'mutate pod.yaml', 'install --dry-run', '--help'])(
    'fails %s when the file takes only a part',
    async (command) => {
      expect(await shell(`ulimit -f 1; nodetailor ${command} > out`)).toMatchObject({
        status: 1,
        stderr: expect.stringContaining('incomplete: file too large'),
      });
    },
  );

  it('fails on a full device', async () => {
    expect(await shell('nodetailor init > /dev/full')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('no space'),
    });
  });

  it.each([
    ['render large.yaml --to ignition', 0],
    ['check bad.yaml', 1],
  ])('keeps the exit code of %s when the reader has seen enough', async (command, status) => {
    expect(await shell(`set -o pipefail; nodetailor ${command} | head -c 1`)).toMatchObject({ status, stderr: '' });
  });

  it.each([
    ['private', 0o600],
    ['large', 0o644],
  ])('gives the file of a %s render its mode', async (name, mode) => {
    await shell(`nodetailor render ${name}.yaml --to ignition > ${name}.ign`);
    expect(statSync(`${cwd}/${name}.ign`).mode & 0o777).toBe(mode);
  });
});
