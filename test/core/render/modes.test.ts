// The commands around cloud-init's write_files, run by a real shell. The write itself is imitated.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, statSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { profile, rendered } from '../../support/documents.ts';
import { scratch } from '../../support/run.ts';

it.each([
  ['0600', undefined, '600'],
  ['0750', undefined, '750'],
  ['0600', '0644', '644'],
  [undefined, undefined, '644'],
])('cloud-init gives a file of mode %s, with %s in the profile, the mode %s', (found, mode, wanted) => {
  const root = scratch({ 'run/.keep': '' });
  const path = `${root}/a "b" $(touch ran).conf`;
  if (found) writeFileSync(path, 'old', { mode: parseInt(found, 8) });
  const files = [
    { path: `${root}/new`, content: '' },
    { path, content: 'ours', ...(mode && { mode }) },
  ];
  const document = parse(rendered(profile({ files }), { to: 'cloud-init' })['test.cloud-config.yaml']);
  const run = ([program, ...args]: string[]) =>
    execFileSync(program, args, { cwd: root, env: { ...process.env, NODETAILOR_ROOT: root } });

  document.bootcmd.forEach(run);
  for (const file of document.write_files) {
    writeFileSync(file.path, file.content);
    chmodSync(file.path, parseInt(file.permissions, 8));
  }
  document.runcmd.forEach(run);
  expect((statSync(path).mode & 0o777).toString(8)).toEqual(wanted);
  expect(existsSync(`${root}/ran`)).toEqual(false);
});
