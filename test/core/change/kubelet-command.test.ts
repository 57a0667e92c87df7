// The kubelet's arguments, worked out from its unit's files.
import { expect, it } from 'vitest';
import { kubeletArguments } from '../../../src/core/change/kubelet/kubelet-command.ts';

const DROP_INS = '/etc/systemd/system/kubelet.service.d';
const IMAGE = {
  '/lib/systemd/system/kubelet.service': '[Service]\nExecStart=/usr/bin/kubelet --old\n',
  '/lib/systemd/system/kubelet.service.d/10-a.conf':
    '[Service]\nEnvironment="A=--v=1 --max-pods=9" IP=::1\nEnvironmentFile=-/etc/env\nExecStart=\nExecStart=/usr/bin/kubelet $A $B \\\n --node-ip=${IP}\n',
};

it.each<[string, Record<string, string>, string]>([
  ["the image's files", {}, '--v=1 --max-pods=9 --node-ip=::1'],
  ['a later drop-in', { [`${DROP_INS}/20-b.conf`]: '[Service]\r\nEnvironment=A=--v=2\r\n' }, '--v=2 --node-ip=::1'],
  [
    'an earlier one',
    { [`${DROP_INS}/05-b.conf`]: '[Service]\nEnvironment=A=--v=2' },
    '--v=1 --max-pods=9 --node-ip=::1',
  ],
  ['one of the same name', { [`${DROP_INS}/10-a.conf`]: '[Service]\n' }, '--old'],
  ['an environment file, which wins', { '/etc/env': 'A=\nB="--v=3"\n' }, '--v=3 --node-ip=::1'],
])('%s', (_name, more, expected) => {
  const files: Record<string, string> = { ...IMAGE, ...more };
  const words = kubeletArguments(Object.keys(files), (path) => files[path] ?? '');
  expect(words.map(({ text }) => text).join(' ')).toBe(expected);
});
