// Reading a host whose disk fails. The errors are injected into node:fs.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { afterEach, expect, it, vi } from 'vitest';
import { FakeHost } from '../support/fake-host/index.ts';

function failAt(call: 'lstatSync' | 'readFileSync', place: string, code: string): void {
  const real = fs[call] as any;
  vi.spyOn(fs, call).mockImplementation((path: any, ...rest: any[]) => {
    if (path === place) throw Object.assign(new Error(`${code}: ${place}`), { code });
    return real(path, ...rest);
  });
  syncBuiltinESMExports();
}

function mend(): void {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
}

afterEach(mend);

it.each([
  ['lstatSync', 'etc/theirs.conf', 'EIO', /^EIO/],
  ['lstatSync', 'etc', 'ESTALE', /^ESTALE/],
  ['lstatSync', 'var/lib/nodetailor/state.json', 'EIO', /^EIO/],
  ['readFileSync', 'etc/theirs.conf', 'EIO', /^EIO/],
  ['readFileSync', 'var/lib/kubelet/config.yaml', 'EIO', /^EIO/],
  ['lstatSync', 'etc/theirs.conf', 'EACCES', /^refused$/],
] as const)('changes nothing if %s of %s fails with %s', async (call, path, code, ending) => {
  const fake = FakeHost.create({ 'etc/theirs.conf': 'theirs' });
  const found = fake.snapshot();
  failAt(call, `${fake.root}/${path}`, code);
  const outcome = fake.apply({ files: [{ path: '/etc/theirs.conf', content: 'ours' }] });
  expect(
    await outcome.then(
      ({ result }) => result,
      ({ message }) => message,
    ),
  ).toMatch(ending);
  mend();
  expect(fake.snapshot()).toEqual(found);
});

it('finds no value in a sysctl that the kernel will not read out', () => {
  const fake = FakeHost.create();
  failAt('readFileSync', `${fake.root}/proc/sys/vm/swappiness`, 'EIO');
  expect(fake.read('proc/sys/vm/swappiness')).toBeUndefined();
});
