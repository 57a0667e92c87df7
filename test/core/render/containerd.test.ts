// containerd's settings and the values of Secrets, from several profiles to each target.
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { valueOfToml } from '../../../src/core/formats/toml-edit.ts';
import { mutate, render, type RenderOptions } from '../../../src/index.ts';
import { profile, profileText, rendered } from '../../support/documents.ts';

const MAIN = 'etc/containerd/config.toml';
const CRI = 'plugins."io.containerd.grpc.v1.cri"';
const IMAGES = 'plugins."io.containerd.cri.v1.images"';
const IMAGE = `# The image's own.\nversion = 2\n[${CRI}]\n  sandbox_image = "example.com/pause:1"\n`;
const DOWNLOADS = `version = 3\n[${IMAGES}]\nmax_concurrent_downloads = 8\n`;
const EDITED = `${IMAGE}  max_concurrent_downloads = 8\n`;
const registries = [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }];
const downloads = profile({ containerd: { config: DOWNLOADS } });

const withConfig = (name: string, priority: number, config: string): { file: string; content: string } => ({
  file: `${name}.yaml`,
  content: profileText(
    `priority: ${priority}\ncontainerd:\n  config: |\n${config.trimEnd().replace(/^/gm, '    ')}`,
    name,
  ),
});
const faults = (input: Parameters<typeof render>[0], options: Partial<RenderOptions> = {}) =>
  render(input, { to: 'files', containerdConfig: IMAGE, ...options }).diagnostics;
const modeOf = (input: Parameters<typeof render>[0], options: RenderOptions): unknown[] =>
  render(input, options).outputs.flatMap(({ files }) => files.map((file) => 'mode' in file && file.mode));

describe('containerd.config', () => {
  it("is merged into the image's file, however that was saved", () => {
    for (const containerdConfig of [IMAGE, `\uFEFF${IMAGE.replaceAll('\n', '\r\n')}`]) {
      expect(rendered(downloads, { containerdConfig })).toEqual({ [MAIN]: EDITED });
    }
    const [ignition = ''] = Object.values(rendered(downloads, { to: 'ignition', containerdConfig: IMAGE }));
    expect(ignition).toContain(btoa(EDITED));
  });

  it('takes effect under cloud-init, before the kubelet restarts', () => {
    const input = profile({ ...downloads.spec, kubelet: { config: { maxPods: 50 } } });
    const [text = ''] = Object.values(rendered(input, { to: 'cloud-init', containerdConfig: IMAGE }));
    const restarts = parse(text).runcmd.filter((words: string[]) => words[1] === 'try-restart');
    expect(restarts.map((words: string[]) => words.at(-1))).toEqual(['containerd.service', 'kubelet.service']);
  });

  it.each(['files', 'ignition', 'cloud-init', 'openshift'] as const)(
    "fails by name for %s without the image's file",
    (to) => {
      const input = profile({ ...downloads.spec, ...(to === 'openshift' && { openshift: { role: 'worker' } }) });
      expect(render(input, { to }).diagnostics).toMatchObject([
        {
          code: 'cannot-express',
          severity: 'error',
          fix: expect.stringContaining('--allow-missing containerd.config'),
        },
      ]);
    },
  );

  it('needs the release for a key that containerd 1 lacks', () => {
    const input = withConfig('a', 0, `version = 3\n[${IMAGES}]\nuse_local_image_pull = true`);
    expect(faults(input)).toMatchObject([{ code: 'containerd-no-equivalent', file: 'a.yaml', line: 10 }]);
    expect(rendered(input, { containerdConfig: IMAGE, containerdVersion: '2.1' })[MAIN]).toContain(
      'use_local_image_pull',
    );
  });

  const RUNTIMES = `${CRI}.containerd.runtimes`;
  const SYSTEMD = `version = 2\n[${RUNTIMES}.runc]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n`;
  const NVIDIA = `version = 2\n[${CRI}.containerd]\ndefault_runtime_name = "nvidia"\n[${RUNTIMES}.nvidia]\nruntime_type = "io.containerd.runc.v2"\n`;
  const mismatch = ['cgroup-driver-mismatch'];
  it.each([
    { name: 'a default runtime that drops the driver', image: SYSTEMD, config: NVIDIA, codes: mismatch },
    { name: 'one that keeps it', image: SYSTEMD, config: `${NVIDIA}options.SystemdCgroup = true\n`, codes: [] },
    { name: "a driver that is not the kubelet's", image: IMAGE, driver: 'systemd', codes: mismatch },
    { name: "the kubelet's driver", image: SYSTEMD, driver: 'systemd', codes: [] },
    { name: 'a kubelet that asks containerd 2', image: IMAGE, driver: 'systemd', release: '2.1', codes: [] },
    { name: 'an image with CRI off', image: 'disabled_plugins = ["cri"]\n', codes: ['stops-node-service'] },
    { name: "an image's own unknown key", image: `${IMAGE}  sandbox_imag = "x"\n`, codes: [] },
    { name: 'a file too new for its release', image: 'version = 3\n', release: '1.7', codes: ['containerd-config'] },
  ])('judges the merged file: $name', ({ image, config = DOWNLOADS, driver, release, codes }) => {
    const input = profile({ containerd: { config }, ...(driver && { kubelet: { config: { cgroupDriver: driver } } }) });
    const found = faults(input, { containerdConfig: image, containerdVersion: release });
    expect(found.map(({ code }) => code)).toEqual(codes);
  });

  it('names the imports that it cannot see, and edits those that the profile writes', () => {
    const containerdConfig = `imports = ["/etc/containerd/conf.d/*.toml", "other.toml"]\n${IMAGE}`;
    expect(faults(downloads, { containerdConfig }).map(({ message }) => /imports (\S+),/.exec(message)?.[1])).toEqual([
      '/etc/containerd/conf.d/*.toml',
      '/etc/containerd/other.toml',
    ]);
    const files = [{ path: '/etc/containerd/conf.d/a.toml', content: IMAGE }];
    expect(rendered(profile({ ...downloads.spec, files }), { containerdConfig })).toEqual({
      'etc/containerd/conf.d/a.toml': EDITED,
    });
  });

  it.each([
    [`[${CRI}.registry.configs."a.example.com".auth]\npassword = "x"`, 0o600],
    [`[${CRI}.registry.headers]\nX-Key = ["x"]`, 0o600],
    ['# password = "x"', 0o600],
    [`[${CRI}.registry.auths]`, 0o644],
  ])('gives a file with %s the mode %i', (more, mode) => {
    for (const to of ['files', 'ignition', 'cloud-init'] as const) {
      expect(modeOf(downloads, { to, containerdConfig: IMAGE + more })).toEqual([mode]);
    }
  });

  it.each([
    ['no version', withConfig('a', 0, 'oom_score = 1'), { code: 'containerd-config', line: 8 }],
    ['imports', withConfig('a', 0, 'version = 2\nimports = []'), { code: 'containerd-config', line: 9 }],
    ['bad TOML', withConfig('a', 0, 'version = 2\nroot = /x'), { code: 'syntax', line: 9 }],
    [
      'the whole file too',
      profile({ ...downloads.spec, files: [{ path: `/${MAIN}`, content: IMAGE }] }),
      { code: 'file-conflict' },
    ],
  ])('refuses %s', (_name, input, fault) => {
    expect(faults(input)).toMatchObject([fault]);
  });

  it("reports a fault of the image's file under its own name", () => {
    expect(faults(downloads, { containerdConfig: { file: 'image.toml', content: '\nroot = /x' } })).toMatchObject([
      { code: 'syntax', file: 'image.toml', line: 2 },
    ]);
  });
});

describe('several profiles', () => {
  const older = `version = 2\n[${CRI}]\nenable_selinux = true\nmax_concurrent_downloads = 4`;
  const nodeLabels = {};

  it('merge by key across versions', () => {
    const files = rendered([withConfig('a', 1, DOWNLOADS), withConfig('b', 0, older)], {
      containerdConfig: IMAGE,
      nodeLabels,
    });
    expect(valueOfToml(files[MAIN] ?? '')).toEqual(valueOfToml(`${EDITED}enable_selinux = true`));
  });

  it('conflict at equal priority, at the line of each, with no value quoted', () => {
    const login = (table: string, password: string): string =>
      `[${table}.registry.configs.a.auth]\npassword = "${password}"`;
    const inputs = [
      withConfig('a', 0, `${DOWNLOADS}${login(IMAGES, 'first-one')}`),
      withConfig('b', 0, `${older}\n${login(CRI, 'second-one')}`),
    ];
    const found = faults(inputs, { nodeLabels });
    expect(found.filter(({ code }) => code === 'profile-conflict')).toMatchObject([
      { file: 'b.yaml', line: 11, message: expect.stringContaining('(a.yaml:10)') },
      { file: 'b.yaml', line: 13, message: expect.stringContaining('(a.yaml:12)') },
    ]);
    expect(JSON.stringify(found)).not.toMatch(/first-one|second-one/);
  });

  it("keep each key's line after the merge", () => {
    const inputs = [withConfig('a', 0, `${DOWNLOADS}use_local_image_pull = true`), withConfig('b', 1, older)];
    expect(faults(inputs, { nodeLabels })).toMatchObject([
      { code: 'containerd-no-equivalent', file: 'a.yaml', line: 11 },
    ]);
  });
});

describe('registries', () => {
  const input = profile({ registries });
  const withPath = (path: string): string => `${IMAGE}\n[${CRI}.registry]\n  config_path = "${path}"\n`;
  const notesOf = (options: Partial<RenderOptions>): string =>
    String(render(input, { to: 'files', ...options }).outputs[0]?.notes);

  it('set config_path where it is missing', () => {
    for (const containerdConfig of [IMAGE, withPath('')]) {
      expect(rendered(input, { containerdConfig })[MAIN]).toEqual(withPath('/etc/containerd/certs.d'));
    }
    expect(rendered(input, { containerdConfig: withPath('/etc/containerd/certs.d') })[MAIN]).toBeUndefined();
    expect(notesOf({ containerdConfig: IMAGE })).not.toContain('config_path');
    expect(notesOf({})).toContain('config_path');
  });

  it.each([
    ['another folder', withPath('/other')],
    ['inline mirrors', `${IMAGE}[${CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://a.example.com"]`],
  ])('are refused where the image has %s', (_name, containerdConfig) => {
    expect(faults(input, { containerdConfig })).toMatchObject([
      { severity: 'error', message: expect.stringContaining('config_path') },
    ]);
  });
});

describe('Secrets', () => {
  const source = (kind: string, value: string): object => ({
    apiVersion: 'v1',
    kind,
    metadata: { name: 'example' },
    [kind === 'Secret' ? 'stringData' : 'data']: { token: value },
  });
  const secrets = [source('Secret', 'from the Secret'), source('ConfigMap', 'from the ConfigMap')];
  const key = { name: 'example', key: 'token' };
  const entries = {
    inline: { path: '/etc/token', content: 'inline' },
    Secret: { path: '/etc/token', contentFrom: { secretKeyRef: key } },
    ConfigMap: { path: '/etc/token', contentFrom: { configMapKeyRef: key } },
  };
  const input = profile({ files: [entries.Secret] });

  it('are written only when given, with a note', () => {
    expect(faults(input)).toMatchObject([{ severity: 'error', fix: expect.stringContaining('--secrets') }]);
    expect(faults(input, { secrets: [] })).toMatchObject([{ message: expect.stringContaining('Secret example') }]);
    expect(render(input, { to: 'files', secrets }).outputs).toMatchObject([
      {
        files: [{ content: 'from the Secret', mode: 0o600 }],
        notes: expect.arrayContaining([expect.stringContaining('User data is readable')]),
      },
    ]);
  });

  it('make the document private, whatever mode the file has on the node', () => {
    const open = profile({ files: [{ ...entries.Secret, mode: '0644' }], openshift: { role: 'worker' } });
    for (const to of ['ignition', 'cloud-init', 'openshift'] as const) {
      expect(modeOf(open, { to, secrets })).toEqual([0o600]);
    }
  });

  it.each([
    ['inline', 'Secret', 'from the Secret'],
    ['Secret', 'inline', 'inline'],
    ['Secret', 'ConfigMap', 'from the ConfigMap'],
  ] as const)('give a file from %s, and above it from %s, the higher source', (lower, higher, content) => {
    const pair = (priority: number) => [
      profile({ files: [entries[lower]] }, 'a'),
      profile({ priority, files: [entries[higher]] }, 'b'),
    ];
    const errorsOf = (priority: number): string[] => faults(pair(priority), { nodeLabels: {} }).map(({ code }) => code);
    expect(rendered(pair(1), { secrets, nodeLabels: {} })).toEqual({ 'etc/token': content });
    expect(errorsOf(1)).toEqual(higher === 'inline' ? [] : ['cannot-express']);
    expect(errorsOf(0)).toContain('profile-conflict');
  });

  it.each([
    downloads.spec,
    input.spec,
    {
      registries: [
        { host: 'docker.io', mirrors: [{ url: 'https://a.example.com', auth: { secretRef: { name: 'a' } } }] },
      ],
    },
  ])('the webhook refuses a provider with %j', (spec) => {
    const provider = JSON.stringify({ ...profile({ profile: spec }), kind: 'GardenerProvider' });
    expect(mutate({ apiVersion: 'v1', kind: 'Pod' }, { provider })).toMatchObject({
      result: undefined,
      diagnostics: [{ code: 'cannot-express', severity: 'error' }],
    });
  });
});
