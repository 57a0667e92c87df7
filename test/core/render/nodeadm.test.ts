import { gzipSync } from 'node:zlib';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { parse as parseToml } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { render } from '../../../src/index.ts';
import { converted } from '../../support/distros.ts';
import { HOSTILE, profile, profileText, rendered } from '../../support/documents.ts';
import { sweep } from '../../support/sweep.ts';
import { cloudConfigIn, filesWrittenBy, mimeParts, nodeConfigsIn } from '../../support/user-data.ts';

const HEAD = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n';
const CRI = 'io.containerd.grpc.v1.cri';
const IMAGES = 'io.containerd.cri.v1.images';
const SPEC = { kubelet: { config: { maxPods: 50 } }, sysctls: { 'vm.max_map_count': '262144' } };
const TAINT = { key: 'ours', effect: 'NoSchedule' };

const options = (content?: string) => ({
  to: 'nodeadm' as const,
  into: content === undefined ? undefined : { file: 'user-data', content },
});
const userData = (spec: object, into?: string, name = 'test') =>
  rendered(profile(spec, name), options(into))[`${name}.mime`]!;
const ourSpec = (spec: object, into?: string) => nodeConfigsIn(userData(spec, into)).at(-1).spec;
const errors = (input: any, into?: string) =>
  render(input, options(into)).diagnostics.filter(({ severity }) => severity === 'error');
const nodeConfig = (spec: object) => `${HEAD}spec: ${JSON.stringify(spec)}\n`;

describe('the nodeadm target', () => {
  it('leaves nothing for a template engine to fill in', () => {
    const file = { path: '/opt/a$b', content: 'echo ${HOME} $USER %{x} {{{ y }}} {% z %}\n' };
    const text = userData({ files: [file], hugepages: [{ size: '2M', count: 4 }] });
    expect(text).not.toMatch(/\$|%\{|\{[{%]/);
    const { write_files, bootcmd } = cloudConfigIn(text);
    const written = write_files.find(({ path }) => path === file.path);
    expect(Buffer.from(written.content, 'base64').toString()).toBe(file.content);
    expect(bootcmd[0]).toEqual(['sh', '-c', expect.stringContaining('[ ! -f "$file" ]'), 'sh', file.path]);
  });

  it('needs no cloud-config for what a NodeConfig can say', () => {
    const text = userData({
      kubelet: { config: { evictionHard: { 'memory.available': '1Gi' } }, flags: { 'max-pods': '60' } },
      labels: { 'example.com/a': 'b' },
      taints: [TAINT],
      containerd: { config: `version = 3\n[plugins."${IMAGES}"]\nmax_concurrent_downloads = 8\n` },
    });
    expect(mimeParts(text).map(({ type }) => type)).toEqual(['application/node.eks.aws']);
    const [{ spec }] = nodeConfigsIn(text);
    expect(spec.kubelet).toEqual({
      config: { evictionHard: { 'memory.available': '1Gi' }, maxPods: 60, registerWithTaints: [TAINT] },
      flags: ['--node-labels=example.com/a=b'],
    });
    expect(parseToml(spec.containerd.config)).toEqual({ plugins: { [CRI]: { max_concurrent_downloads: 8 } } });
  });

  it('leaves it to nodeadm to start the kubelet and containerd', () => {
    const dropIns = [{ name: 'a.conf', content: '[Service]\nNice=1\n' }];
    const units = [
      { name: 'kubelet.service', enabled: true, dropIns },
      { name: 'containerd.service', dropIns },
    ];
    const { runcmd } = cloudConfigIn(userData({ units, hugepages: [{ size: '2M', count: 4 }] }));
    const starts = runcmd.filter(([, verb]: string[]) => verb!.includes('start')).flat();
    expect(starts).toEqual(['systemctl', 'restart', 'hugepages-allocation-2048kB.service']);
  });

  it('writes only ASCII for cloud-init', () => {
    const file = { path: `/etc/é😀 ${HOSTILE}`, content: 'ü\n--//--\n' };
    const text = userData({ files: [file] });
    expect(text).toMatch(/^\p{ASCII}+$/u);
    expect(filesWrittenBy(text)).toEqual({ [file.path]: file.content });
  });

  it("empties nodeadm's cgroups beside reserved CPUs", () => {
    expect(ourSpec({ kubelet: { config: { reservedSystemCPUs: '0' } } }).kubelet.config).toEqual({
      reservedSystemCPUs: '0',
      kubeReservedCgroup: '',
      systemReservedCgroup: '',
    });
  });

  it.each([
    [{}, '1465Mi', '1565Mi'],
    [{ maxPods: 20 }, '475Mi', '575Mi'],
    [{ kubeReserved: { memory: '300Mi' } }, '300Mi', '400Mi'],
  ])('fixes the reservation for the Static memory manager with %j', (config, reserved, total) => {
    expect(ourSpec({ kubelet: { config: { memoryManagerPolicy: 'Static', ...config } } }).kubelet.config).toMatchObject(
      {
        kubeReserved: { memory: reserved },
        reservedMemory: [{ numaNode: 0, limits: { memory: total } }],
      },
    );
  });

  it("does not let a tuning lower nodeadm's reservation", () => {
    const tuning = { cpu: { reserved: '0', isolated: '1-3' }, numa: { topologyPolicy: 'best-effort' } };
    expect(ourSpec({ tuning }).kubelet.config).not.toHaveProperty('kubeReserved');
  });

  it.each([
    ['kubelet:\n  flags: {storage-driver-user: a b}', 6, 'cannot-express'],
    ['kubelet:\n  removeFlags: [cloud-provider]', 6, 'cannot-express'],
    ['kubelet:\n  config: {cgroupDriver: cgroupfs}', 6, 'cgroup-driver-mismatch'],
    [
      `containerd:\n  config: |\n    version = 2\n    [plugins."${CRI}".containerd.runtimes.runc.options]\n    SystemdCgroup = false`,
      9,
      'cgroup-driver-mismatch',
    ],
    ['bootstrap: {}', 5, 'cannot-express'],
    ['sysctls:\n  kernel.panic: "1"', 6, 'kernel-defaults'],
    [
      `containerd:\n  config: |\n    version = 2\n    [plugins."${CRI}".registry.mirrors.a]\n    endpoint = ["https://b"]`,
      6,
      'conflicting-settings',
    ],
  ])('refuses %j at line %i', (spec, line, code) => {
    expect(errors(profileText(spec))).toContainEqual(expect.objectContaining({ line, code }));
  });

  it('is private if what it holds is', () => {
    const modeOf = (spec: object) => render(profile(spec), options()).outputs[0]!.files[0];
    expect(modeOf(SPEC)).toMatchObject({ mode: 0o644 });
    expect(modeOf({ files: [{ path: '/etc/a', mode: '0600', content: 'a' }] })).toMatchObject({ mode: 0o600 });
    expect(modeOf({ kubelet: { config: { staticPodURL: 'https://a:b@c.example' } } })).toMatchObject({ mode: 0o600 });
  });

  it('gives its units back to init --from, and names a command that was added', () => {
    const units = [
      {
        name: 'a.service',
        enabled: true,
        content: '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n',
      },
      { name: 'b.service', dropIns: [{ name: '1.conf', content: '[Service]\nExecStartPre=/bin/echo ${NAME}\n' }] },
      { name: 'c.timer', enabled: false },
    ];
    const text = userData({ units });
    expect(converted({ 'test.mime': text })).toMatchObject({ spec: { units }, errors: [] });
    expect(converted({ 'test.mime': text.replace('runcmd:\n', 'runcmd:\n- reboot\n') }).errors).toEqual([
      'cannot-express',
    ]);
  });

  it('says nothing of the values that nodeadm sets itself', () => {
    expect(render(readFileSync('examples/low-latency.yaml', 'utf8'), options()).diagnostics).toEqual([]);
  });
});

describe('nodeadm --into', () => {
  const BARE = `# Ours.\n${HEAD}spec:\n  cluster: {name: a}  # the name\n`;
  const SCRIPT = '#!/bin/sh\necho é\n--//\n';
  const mime = (end: string) =>
    `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: application/node.eks.aws\n\n${BARE}\n${end}`;
  const GIVEN: [name: string, text: string, kept: string][] = [
    ['a NodeConfig', BARE, BARE],
    ['a script', SCRIPT, SCRIPT],
    ['a cloud-config', '#cloud-config\nruncmd: [a]\n', '#cloud-config\nruncmd: [a]\n'],
    ['MIME', mime('--B--\n'), BARE],
    ['MIME that ends in a plain boundary', mime('--B\n'), BARE],
    ['MIME with CRLF and a BOM', `\uFEFF${mime('--B--\n').replaceAll('\n', '\r\n')}`, BARE],
    ['packed MIME', gzipSync(mime('--B--\n')).toString('base64'), BARE],
  ];

  it.each(GIVEN)('keeps %s, and puts ours last', (_name, text, kept) => {
    const parts = mimeParts(userData(SPEC, text));
    expect(parts[0]!.body).toBe(kept);
    expect(parts.slice(1)).toEqual(mimeParts(userData(SPEC)));
  });

  it('gives the same result whatever was rendered into the file before', () => {
    const specs = fc
      .subarray(Object.entries({ ...SPEC, taints: [TAINT], kernelModules: ['dummy'] }))
      .map(Object.fromEntries);
    fc.assert(
      fc.property(fc.constantFrom(...GIVEN), specs, specs, ([, text], earlier, spec) => {
        const result = userData(spec, text);
        expect(userData(spec, result)).toBe(result);
        expect(userData(spec, userData(earlier, text))).toBe(result);
      }),
      { seed: 1, numRuns: sweep(20, 300) },
    );
  });

  it.each([
    [
      { config: { registerWithTaints: [{ key: 'a', effect: 'NoExecute' }] } },
      { config: { registerWithTaints: [{ key: 'a', effect: 'NoExecute' }, TAINT] } },
    ],
    [
      { flags: ['--register-with-taints=a=b:NoExecute'] },
      { flags: ['--register-with-taints=a=b:NoExecute,ours:NoSchedule'] },
    ],
  ])('adds taints to those of %j', (kubelet, expected) => {
    expect(ourSpec({ taints: [TAINT] }, nodeConfig({ kubelet })).kubelet).toEqual(expected);
  });

  it("uses the version of the user's containerd settings", () => {
    const theirs = nodeConfig({ containerd: { config: `[plugins."${IMAGES}"]\nsnapshotter = "native"\n` } });
    const config = `version = 2\n[plugins."${CRI}"]\nmax_concurrent_downloads = 8\n`;
    expect(parseToml(ourSpec({ containerd: { config } }, theirs).containerd.config)).toEqual({
      plugins: { [IMAGES]: { max_concurrent_downloads: 8 } },
    });
  });

  it.each([
    ['a flag that hides our value', () => nodeConfig({ kubelet: { flags: ['--max-pods=9'] } }), 'hidden-by-flag'],
    ['an edited part', () => userData(SPEC).replace('spec:\n', 'spec:\n  cluster: {name: a}\n'), 'file-conflict'],
    ["another profile's part", () => userData(SPEC, undefined, 'other'), 'file-conflict'],
    ["Bottlerocket's TOML", () => '[settings.kubernetes]\nmax-pods = 9\n', 'wrong-kind'],
    ['MIME that is cut short', () => mime(''), 'syntax'],
    [
      'broken MIME with only a script',
      () => 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n\n#!/bin/sh\na\n',
      'syntax',
    ],
  ])('refuses %s', (_name, into, code) => {
    expect(errors(profile(SPEC), into()).map((each) => each.code)).toContain(code);
  });
});
