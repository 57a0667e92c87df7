// `check` on containerd's configuration. test/real/containerd-agreement.test.ts compares these rules with real daemons.
import { describe, expect, it } from 'vitest';
import { checkInputs, type CheckOptions } from '../../../src/core/check/check.ts';
import { describeKey, explainableKeys, explainKey } from '../../../src/core/containerd/explain.ts';
import descriptions from '../../../src/core/containerd/data/descriptions.json' with { type: 'json' };
import { nodetailor, scratch } from '../../support/run.ts';

const OLD = 'plugins."io.containerd.grpc.v1.cri"';
const RUNTIME = 'plugins."io.containerd.cri.v1.runtime"';
const IMAGES = 'plugins."io.containerd.cri.v1.images"';
const RUNC = 'containerd.runtimes.runc';
const runc = (table: string): string => `[${table}.${RUNC}]\nruntime_type = "io.containerd.runc.v2"\n`;
const v2 = (text: string): string => `version = 2\n${text}\n`;
const v3 = (text: string): string => `version = 3\n${text}\n`;
const HEAD = 'apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: a}\nspec:\n';
/** The TOML starts at line 7. */
const profile = (toml: string, rest = ''): string =>
  `${HEAD}  containerd:\n    config: |\n${toml.replace(/^(?=.)/gm, '      ')}${rest}`;
const kubelet = (rest: string): string =>
  `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${rest}\n`;

function diagnosticsOf(files: Record<string, string>, options: CheckOptions = {}) {
  return checkInputs(
    Object.entries(files).map(([file, content]) => ({ file, content })),
    options,
  ).diagnostics;
}

function found(files: Record<string, string>, options: CheckOptions = {}): string[] {
  return diagnosticsOf(files, options).map(({ line, effect, code }) => `${line} ${effect ?? 'warning'} ${code}`);
}

describe('a config.toml', () => {
  it.each<[string, string[], string?]>([
    [v2(`[${OLD}]\nsandbox_imag = "a"`), ['3 ignores unknown-field'], 'Did you mean sandbox_image?'],
    [v2(`[${OLD}]\nSandbox_Image = "a"`), ['3 ignores unknown-field'], 'Write sandbox_image.'],
    [v2(`[${OLD}]\nEnable_Selinux = true`), ['3 ignores unknown-field']],
    [v3(`[${RUNTIME}]\nEnable_Selinux = true`), ['3 warning unknown-field']],
    [v2(`[${OLD}]\nconfig_path = "/a"`), ['3 ignores unknown-field'], `[${OLD}.registry]`],
    [v3(`[${RUNTIME}]\nsandbox_image = "a"`), ['3 ignores unknown-field'], 'pinned_images'],
    [v3(`[${OLD}.registry]\nconfig_path = "/a"`), ['2 ignores containerd-ignores'], 'io.containerd.cri.v1.images'],
    [v2(`[${IMAGES}]\nsnapshotter = "native"`), ['2 warning containerd-ignores']],
    [`[${OLD}]\nsandbox_image = "a"`, ['1 ignores containerd-ignores'], 'version = 2'],
    ['[plugins.cri]\nsandbox_image = "a"', []],
    [v2('[plugins.cri]\nsandbox_image = "a"'), ['2 refuses containerd-config']],
    [v3('[plugins."io.containerd.cri.v1.image"]\nsnapshotter = "a"'), ['2 ignores containerd-ignores'], 'images?'],
    [v2('[plugins."io.containerd.snapshotter.v1.stargz"]\na = 1'), ['2 warning containerd-ignores']],
    [v2(`[${OLD}]\nmax_concurrent_downloads = 4.0`), ['3 refuses wrong-type']],
    [v2(`[${OLD}]\nstream_idle_timeout = "4"`), ['3 refuses invalid-value']],
    [v2(`[${OLD}]\nenable_cdi = true\ndisable_cgroup = false`), []],
    [v2(`[${OLD}]\ndisable_cgroup = true`), ['3 warning containerd-ignores']],
    [v2('[plugins."io.containerd.monitor.v1.cgroups"]\nno_prometheus = true'), []],
    [v3(`[${RUNTIME}.containerd]\ndefault_runtime_name = "crun"`), ['3 refuses missing-setting']],
    [v3(`imports = ["/a/*.toml"]\n[${RUNTIME}.containerd]\ndefault_runtime_name = "a"`), ['4 warning missing-setting']],
    [v2(`[${OLD}.containerd.runtimes.kata]\nruntime_type = "a"`), ['2 refuses missing-setting'], 'runtimes.runc'],
    [v3(`[${RUNTIME}.containerd.runtimes.kata]\nruntime_type = "a"\noptions = {Own = 1}`), []],
    [v3(`[${RUNTIME}.containerd.runtimes.kata]\nruntime_path = "/a"`), ['2 refuses missing-setting']],
    [v2(`${runc(OLD)}options.systemd_cgroup = true`), ['4 ignores unknown-field'], 'SystemdCgroup'],
    [v2(`${runc(OLD)}options.SystemdCgroup = "true"`), ['4 refuses wrong-type']],
    [v2(`${runc(OLD)}options.Runtime = "/a"`), ['4 warning unknown-field']],
    [v2(`[${OLD}.containerd]\nsnapshotter = "native"`), ['3 warning containerd-ignores']],
    [v3(`[${IMAGES}]\nsnapshotter = "soci"\n[proxy_plugins.soci]\ntype = "snapshot"`), []],
    [v3(`[${IMAGES}]\nsnapshotter = "soci"`), ['3 refuses invalid-value']],
    [v3('disabled_plugins = ["io.containerd.cri.v1.images"]'), ['2 refuses stops-node-service']],
    [v2(`[${OLD}]\ntolerate_missing_hugepages_controller = true`), ['3 warning unknown-field']],
    [
      v2(`${runc(RUNTIME)}[${OLD}.containerd.runtimes.kata]\nruntime_type = "a"`),
      ['2 warning containerd-ignores', '4 ignores containerd-ignores'],
    ],
    ['version = "2"\n', ['1 refuses wrong-type']],
    ['version = 5\n', ['1 refuses containerd-config']],
    ['version = 4\n[plugins."io.containerd.server.v1.grpc"]\naddress = "/a"', []],
    [v2(`[${OLD}]\nconstructor = 1\n__proto__ = 1`), ['3 ignores unknown-field', '4 ignores unknown-field']],
  ])('%j', (text, expected, fix = '') => {
    expect(found({ 'config.toml': text })).toEqual(expected);
    expect(diagnosticsOf({ 'config.toml': text })[0]?.fix ?? '').toContain(fix);
  });

  it('is checked against one release if that is given', () => {
    const files = { 'config.toml': v2(`[${OLD}]\nimage_pull_with_sync_fs = true`) };
    expect(found(files)).toEqual([]);
    expect(found(files, { containerdVersion: '1.7' })).toEqual([]);
    expect(found(files, { containerdVersion: 'v1.6.20' })).toEqual(['3 ignores containerd-ignores']);
    expect(found(files, { containerdVersion: 'new' })).toEqual(['1 refuses invalid-value']);
    expect(found({ a: v3('') }, { containerdVersion: '1.7' })).toEqual(['1 refuses containerd-config']);
  });

  it('may leave its version and runc to the main file, if it is a drop-in', () => {
    expect(found({ 'config.d/kata.toml': `[${OLD}.containerd.runtimes.kata]\nruntime_type = "a"` })).toEqual([]);
  });

  it.each(['version = 3\n[[package]]\nname = "a"', 'root = true', '[tool.a]\nb = 1', '[plugins]\na = "b"'])(
    "is not another program's %j",
    (text) => expect(found({ 'other.toml': text }).join()).not.toMatch(/unknown-field|containerd|wrong-type|^$/),
  );
});

describe('a profile', () => {
  const registries = '  registries: [{host: docker.io}]\n';
  it.each<[string, string[]]>([
    [profile(v3(`[${IMAGES}]\nmax_concurrent_downloads = 8`)), []],
    [profile(v3(`[${IMAGES}]\nmax_concurrent_download = 8`)), ['9 ignores unknown-field']],
    [profile(v3(`[${IMAGES}]\nSnapshotter = "native"`)), ['9 ignores unknown-field']],
    [profile(v3(`[${IMAGES}`)), ['8 refuses syntax']],
    [profile('oom_score = 1\n'), ['7 refuses containerd-config']],
    [profile(v2(`[${OLD}.containerd]\ndefault_runtime_name = "nvidia"`)), ['9 warning missing-setting']],
    [profile(v2(`[${OLD}.containerd.runtimes.nvidia.options]\nBinaryName = "/a"`)), []],
    [profile(v3(`[${IMAGES}.registry.mirrors.a]\nendpoint = ["b"]`), registries), ['8 refuses conflicting-settings']],
    [profile(v3(`[${IMAGES}.registry]\nconfig_path = "/a"`), registries), ['9 refuses conflicting-settings']],
    [profile(v3(`[${IMAGES}.registry.configs.a.auth]\npassword = "b"`)), ['9 warning inline-password']],
    [
      `${HEAD}  files:\n    - path: /etc/containerd/config.toml\n      content: |\n        version = 2\n        roto = "/a"\n`,
      ['9 ignores unknown-field'],
    ],
  ])('%j', (text, expected) => expect(found({ 'a.yaml': text })).toEqual(expected));

  it.each<[string, string[]]>([
    ['url: "https://a/v2/b"', ['mirror-path']],
    ['url: "https://a/b"', ['mirror-path']],
    ['url: "https://a/v2/v2", overridePath: true', ['mirror-path']],
    ['url: "https://a", overridePath: true', ['mirror-path']],
    ['url: "https://a/v2/b", overridePath: true', []],
    ['url: "https://a/b/v2/"', []],
    ['url: "https://a/", skipVerify: true', ['unverified-tls']],
  ])('with the mirror %s', (mirror, codes) => {
    const text = `${HEAD}  registries: [{host: docker.io, mirrors: [{${mirror}}]}]\n`;
    expect(found({ 'a.yaml': text })).toEqual(codes.map((code) => `5 warning ${code}`));
  });
});

describe('the cgroup driver', () => {
  const driver = (table: string, isSystemd: boolean): string => `${runc(table)}options.SystemdCgroup = ${isSystemd}`;
  const systemd = kubelet('cgroupDriver: systemd');
  it.each<[Record<string, string>, string[]]>([
    [{ k: systemd, c: v2(driver(OLD, true)) }, []],
    [{ k: systemd, c: v2(driver(OLD, false)) }, ['4 refuses cgroup-driver-mismatch']],
    [{ k: systemd, c: v2(runc(OLD)) }, ['2 refuses cgroup-driver-mismatch']],
    [{ k: systemd, c: v3(driver(RUNTIME, false)) }, ['4 ignores ignored-value']],
    [{ k: kubelet(''), c: v2(driver(OLD, true)) }, ['4 refuses cgroup-driver-mismatch']],
    [{ k: kubelet(''), c: v3(driver(RUNTIME, true)) }, []],
    [{ c: v2(driver(OLD, true)) }, []],
    [{ k: systemd, c: v2(driver(OLD, false)), 'conf.d/a.toml': v2(driver(OLD, true)) }, []],
    [{ k: systemd, c: v2(driver(OLD, false)), p: profile(v3(driver(RUNTIME, true))) }, []],
    [{ p: profile(v2(driver(OLD, true))) }, []],
    [
      { p: profile(v2(driver(OLD, false)), '  kubelet: {config: {cgroupDriver: systemd}}\n') },
      ['10 refuses cgroup-driver-mismatch'],
    ],
  ])('%j', (files, expected) => expect(found(files, { asNode: true })).toEqual(expected));
});

it('prints no credential, in a message or in a source line', async () => {
  const login = `[${IMAGES}.registry.configs.a.auth]\npassword = "MARKER"\nauth = "MARKER"\nidentitytoken = ["MARKER"]\npw = "MARKER"\n`;
  const toml = v3(
    `${login}[${IMAGES}.registry.headers]\nX-Key = "MARKER"\n[${IMAGES}.registry.configs]\nb = {auth = {auth = "MARKER"}, c = 1}`,
  );
  const cwd = scratch({ 'config.toml': toml, 'a.yaml': profile(toml), 'broken.toml': v3(`${login}auth = MARKER`) });
  const { stdout, stderr } = await nodetailor(['check', 'config.toml', 'a.yaml', 'broken.toml'], { cwd });
  expect(stdout).toMatch(/wrong-type[^]*inline-password[^]*syntax/);
  expect(stdout + stderr).not.toContain('MARKER');
});

describe('explain', () => {
  it.each<[string, number]>([
    ['SystemdCgroup', 1],
    [`${OLD}.${RUNC}.options.SystemdCgroup`, 1],
    ['registry.config_path', 2],
    [`${IMAGES}.registry.config_path`, 1],
    ['plugins.io.containerd.grpc.v1.cri.sandbox_image', 1],
    ['containerd.config.root', 1],
    ['nothing', 0],
  ])('finds %s', (name, count) => expect(explainKey(name)).toHaveLength(count));

  it('uses every description', () => {
    expect(explainableKeys().map(describeKey)).toEqual(expect.arrayContaining(Object.values(descriptions)));
  });
});
