// Changes to containerd's configuration, carried out on a fake host.
import { appendFileSync, chmodSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, it } from 'vitest';
import { discover } from '../../src/host/discover.ts';
import { CONFIG, hostWithContainerd, REPORTED_PASSWORD, runtimeRestarts } from '../support/fake-host/containerd.ts';
import { KUBELET_FILE, type FakeHost } from '../support/fake-host/index.ts';
import { writeFiles } from '../support/run.ts';

const CRI = '[plugins."io.containerd.grpc.v1.cri"]';
const OWN = `# The image's own.\nversion = 2\n${CRI}\n  sandbox_image = "pause:1" # pinned\n`;
const PATH = '[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/containerd/certs.d"\n';
const THEIRS = '[debug]\nlevel = "warn"\n';
const keys = (text: string) => ({ containerd: { config: `version = 2\n${text}\n` } });
const downloads = (count: number) => keys(`${CRI}\nmax_concurrent_downloads = ${count}`);
const mirror = (url = 'https://mirror.invalid') => ({
  registries: [{ host: 'docker.io', mirrors: [{ url, verify: false }] }],
});
const append = (fake: FakeHost, text: string) => appendFileSync(`${fake.root}/${CONFIG}`, text);
const rewrite = (fake: FakeHost, text: string) => writeFileSync(`${fake.root}/${CONFIG}`, text);
const resultOf = async (fake: FakeHost, spec: object | undefined) => {
  const outcome = await fake.apply(spec);
  return 'reason' in outcome ? `${outcome.result}: ${outcome.reason}` : outcome.result;
};
const changed = async (version: string, spec: object = downloads(8), text = OWN) => {
  const fake = hostWithContainerd(version, { [CONFIG]: text });
  expect(await resultOf(fake, spec)).toBe('committed');
  return fake;
};

describe.each(['1.6.20', '2.1.9'])('containerd %s', (version) => {
  it.each<[string, Record<string, string>]>([
    ['a file', { [CONFIG]: OWN }],
    ['a file with CRLF', { [CONFIG]: OWN.replaceAll('\n', '\r\n') }],
    ['no file', {}],
  ])('with %s gets a key, another value, and then its own bytes back', async (_name, files) => {
    const fake = hostWithContainerd(version, files);
    if (files[CONFIG]) chmodSync(`${fake.root}/${CONFIG}`, 0o640);
    await fake.shell('sh fake/start/containerd.service');
    const found = fake.snapshot();
    for (const count of [8, 9]) {
      expect(await resultOf(fake, downloads(count))).toBe('committed');
      expect(fake.read('fake/loaded')).toContain(`max_concurrent_downloads = ${count}`);
      expect(await resultOf(fake, downloads(count))).toBe('unchanged');
    }
    expect(fake.host.entry(`/${CONFIG}`)?.mode).toBe(files[CONFIG] ? 0o640 : 0o644);
    expect(await resultOf(fake, undefined)).toBe('committed');
    expect(fake.snapshot()).toEqual(found);
    expect(runtimeRestarts(fake)).toBe(3);
    expect(fake.reported.join()).not.toContain(REPORTED_PASSWORD);
  });

  it.each(['an agent', 'restore.sh'])("takes somebody's edit for no drift, and %s keeps it", async (remover) => {
    const fake = await changed(version);
    append(fake, THEIRS);
    expect(await resultOf(fake, downloads(8))).toBe('unchanged');
    expect(runtimeRestarts(fake)).toBe(1);
    if (remover === 'an agent') expect(await resultOf(fake, undefined)).toBe('committed');
    else await fake.shell('restore');
    expect(fake.read('fake/loaded')).toBe(OWN + THEIRS);
    expect(fake.copies()).toEqual([]);
  });

  it('repairs a rewritten file by merging into the new one, and names the edit that it activates', async () => {
    const fake = await changed(version);
    const other = OWN.replace('pause:1', 'pause:2');
    rewrite(fake, other);
    expect(await resultOf(fake, downloads(8))).toBe('committed');
    expect(fake.read('fake/loaded')).toMatch(/pause:2.*max_concurrent_downloads = 8/s);
    expect(fake.reported.join()).toMatch(/also tries that edit to .*sandbox/);
    expect(await resultOf(fake, undefined)).toBe('committed');
    expect(fake.read(CONFIG)).toBe(other);
  });

  it("starts it as it was if somebody's untried edit breaks it, and leaves the edit in the file", async () => {
    const fake = await changed(version);
    const working = fake.read(CONFIG);
    append(fake, '# fatal\n');
    const found = fake.snapshot();
    expect(await resultOf(fake, downloads(9))).toMatch(/^restored: .*did not start/);
    expect(fake.read('fake/loaded')).toBe(working);
    expect(fake.read(CONFIG)).toBe(`${working}# fatal\n`);
    expect(Object.keys(fake.snapshot())).toEqual(Object.keys(found));
  });

  it('restarts a daemon that never read the value in its file', async () => {
    const fake = hostWithContainerd(version, { [CONFIG]: OWN });
    append(fake, 'max_concurrent_downloads = 8\n');
    expect(await resultOf(fake, downloads(8))).toBe('committed');
    expect(await resultOf(fake, downloads(8))).toBe('unchanged');
    expect(runtimeRestarts(fake)).toBe(1);
  });

  it('sets config_path for a mirror once, and takes it back with the mirror', async () => {
    const fake = await changed(version, mirror());
    expect(fake.read('fake/loaded')).toContain('config_path = "/etc/containerd/certs.d"');
    expect(await resultOf(fake, mirror('https://other.invalid'))).toBe('committed');
    expect(runtimeRestarts(fake)).toBe(1);
    expect(await resultOf(fake, undefined)).toBe('committed');
    expect(fake.read('fake/loaded')).toBe(OWN);
  });

  it("repairs the loss of the node's own config_path", async () => {
    const fake = await changed(version, mirror(), OWN + PATH);
    expect(runtimeRestarts(fake)).toBe(0);
    rewrite(fake, OWN);
    expect(await resultOf(fake, mirror())).toBe('committed');
    expect(fake.read(CONFIG)).toContain('config_path');
  });
});

it.each([
  ['in effect', OWN + PATH, /^unchanged$/],
  ['never read', OWN, /^refused: containerd does not use the mirrors/],
])('restarts nothing after an upgrade from 0.1.0, with a config_path that is %s', async (_name, loaded, result) => {
  const fake = await changed('1.7.24', mirror(), OWN + PATH);
  const path = `${fake.root}/var/lib/nodetailor/state.json`;
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), readsMirrors: undefined }));
  writeFileSync(`${fake.root}/fake/loaded`, loaded);
  expect(await resultOf(fake, mirror())).toMatch(result);
  expect(runtimeRestarts(fake)).toBe(0);
});

it('is undone if the daemon reports another value', async () => {
  const fake = hostWithContainerd('1.7.24', { [CONFIG]: OWN });
  const found = fake.snapshot();
  fake.runtime.config = () => ({ maxConcurrentDownloads: 3 });
  expect(await resultOf(fake, downloads(8))).toMatch(/^restored: .*max_concurrent_downloads is 3/);
  expect(fake.snapshot()).toEqual(found);
});

it('is undone if the daemon, which does not report the key, did not restart', async () => {
  const fake = hostWithContainerd('2.1.9', { [CONFIG]: OWN });
  rmSync(`${fake.root}/fake/start/containerd.service`);
  expect(await resultOf(fake, downloads(8))).toMatch(/^restored: .*containerd runs without the change/);
});

it('edits the file that a link leads to', async () => {
  const fake = hostWithContainerd('1.7.24', { [CONFIG]: OWN });
  renameSync(`${fake.root}/${CONFIG}`, `${fake.root}/etc/real.toml`);
  symlinkSync('../real.toml', `${fake.root}/${CONFIG}`);
  await fake.shell('sh fake/start/containerd.service');
  const found = fake.snapshot();
  expect(await resultOf(fake, downloads(8))).toBe('committed');
  expect(fake.snapshot()[CONFIG]).toBe('-> ../real.toml');
  expect(await resultOf(fake, undefined)).toBe('committed');
  expect(fake.snapshot()).toEqual(found);
});

it('puts config_path into a config.toml that the profile writes, and goes on without that file', async () => {
  const spec = { ...mirror(), files: [{ path: `/${CONFIG}`, content: OWN + THEIRS }] };
  const fake = await changed('1.7.24', spec);
  expect(fake.read('fake/loaded')).toMatch(/(?=.*config_path)(?=.*warn)/s);
  expect(await resultOf(fake, spec)).toBe('unchanged');
  expect(await resultOf(fake, downloads(8))).toBe('committed');
  expect(fake.read('fake/loaded')).not.toContain('warn');
  expect(await resultOf(fake, spec)).toBe('committed');
  expect(await resultOf(fake, undefined)).toBe('committed');
  expect(fake.read(CONFIG)).toBe(OWN);
});

it('makes the file private for as long as it holds a login of ours', async () => {
  const login = keys('[plugins."io.containerd.grpc.v1.cri".registry.configs."a.example".auth]\npassword = "hunter2"');
  const fake = hostWithContainerd('1.7.24', { [CONFIG]: OWN });
  chmodSync(`${fake.root}/${CONFIG}`, 0o644);
  expect(await resultOf(fake, login)).toBe('committed');
  expect(fake.host.entry(`/${CONFIG}`)?.mode).toBe(0o600);
  expect(await resultOf(fake, login)).toBe('unchanged');
  expect(await resultOf(fake, undefined)).toBe('committed');
  expect(fake.host.entry(`/${CONFIG}`)?.mode).toBe(0o644);
  expect(fake.reported.join()).not.toContain('hunter2');
});

describe('restore.sh, after an edit that no agent has seen', () => {
  const SPEC = {
    ...keys(`[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\nbase_runtime_spec = "/etc/spec.json"`),
    files: [{ path: '/etc/spec.json', content: '{}' }],
  };
  it.each([
    ['keeps containerd from starting', downloads(8), '# fatal\n'],
    ['would keep a key that names a file of ours', SPEC, THEIRS],
  ])('puts the original back if it %s', async (_name, spec, edit) => {
    const fake = await changed('1.7.24', spec);
    append(fake, edit);
    await fake.shell('restore');
    expect(fake.read('fake/loaded')).toBe(OWN);
    expect(fake.read('fake/units/containerd.service.active')).toBe('');
    expect(fake.copies()).toEqual([expect.stringContaining(edit)]);
  });
});

it.each([
  ['a change', {}, 'restored'],
  ['a joining node', { isJoining: true }, 'committed'],
  ['a rollback', { isUndo: true }, 'committed'],
])('holds %s to a mirror that refuses it, or not', async (_name, order, result) => {
  const fake = hostWithContainerd('1.7.24', { [CONFIG]: OWN + PATH });
  const server = createServer((_request, response) => response.writeHead(403).end('not for you'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const outcome = await fake.apply({ registries: [{ host: 'docker.io', mirrors: [{ url }] }] }, order);
  server.close();
  expect(outcome).toMatchObject({ result, ...(result === 'restored' && { reason: expect.stringContaining('403') }) });
});

it.each([
  ['root', 0, '/etc/k.toml'],
  ['a user', 1000, `/${CONFIG}`],
])("takes a second containerd, of %s, for the kubelet's only if it can be trusted", (_name, uid, configFile) => {
  const fake = hostWithContainerd('1.7.24', {
    'var/lib/kubelet/config.yaml': `${KUBELET_FILE}containerRuntimeEndpoint: unix:///run/k.sock\n`,
    'etc/k.toml': 'version = 2\n[grpc]\naddress = "/run/k.sock"\n',
    'proc/8/cmdline': 'containerd\0-c\0/etc/k.toml\0',
    'proc/8/status': `Name:\tcontainerd\nUid:\t${uid}\t${uid}\t${uid}\t${uid}\nNSpid:\t8\n`,
  });
  expect(discover(fake.host).containerd()).toMatchObject({ configFile, version: '1.7.24' });
});

it('takes back a --config of the profile with its file, and does not take that for a loss of its keys', async () => {
  const content = `${OWN}[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]\nSystemdCgroup = true\n`;
  const start = '[Service]\nExecStart=\nExecStart=/bin/containerd -c /etc/mine.toml\n';
  const units = [{ name: 'containerd.service', dropIns: [{ name: 'a.conf', content: start }] }];
  const fake = await changed('1.7.24', { files: [{ path: '/etc/mine.toml', content }], units }, content);
  writeFileSync(`${fake.root}/proc/7/cmdline`, 'containerd\0-c\0/etc/mine.toml\0');
  rmSync(`${fake.root}/run/nodetailor/containerd-started-with.json`);
  expect(await resultOf(fake, undefined)).toBe('committed');
});

it('says that a new handler was not tried, and that its program is missing', async () => {
  const fake = hostWithContainerd('1.7.24', { [CONFIG]: OWN });
  const table = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.vm]';
  const outcome = await fake.apply(keys(`${table}\nruntime_type = "io.containerd.kata.v2"\nruntime_path = "/absent"`));
  expect(outcome).toEqual({ result: 'committed', unchecked: [expect.stringContaining('handler vm runs pods')] });
  expect(fake.reported.join()).toContain('This node has no /absent');
});

it("names other people's registries that lose config_path with the last mirror", async () => {
  const fake = await changed('1.7.24', mirror());
  writeFiles(fake.root, { 'etc/containerd/certs.d/corp.invalid/hosts.toml': '' });
  expect(await resultOf(fake, undefined)).toBe('committed');
  expect(fake.reported.join()).toMatch(/stops reading .*corp.invalid/);
});
