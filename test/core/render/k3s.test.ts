// The k3s and rke2 targets.
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { checkInputs } from '../../../src/core/check/check.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { isWorthParsing } from '../../../src/core/check/repo-markers.ts';
import { CONTAINERD, DROP_IN, renderTree, SETTINGS } from '../../support/k3s.ts';

const REGISTRIES = 'etc/rancher/k3s/registries.yaml';
const CA = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n';
const DOWNLOADS = 'version = 3\n\n[plugins."io.containerd.cri.v1.images"]\nmax_concurrent_downloads = 7\n';
const mirrored = (mirror: object, rest = {}) => ({
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://m.example', ...mirror }], ...rest }],
});
const unit = (lines: string) => ({
  units: [{ name: 'a.service', content: `[Unit]\n${lines}\n[Service]\nExecStart=/bin/true\n` }],
});

/** As the walk of a folder finds it. */
function asFolder(texts: Record<string, string>, root = 'out/') {
  const files = Object.entries(texts).map(([path, content]) => ({ file: root + path, content }));
  return [{ folder: root || '.', files: files.filter(({ file, content }) => isWorthParsing(file, content)) }];
}

describe('the kubelet', () => {
  it('adds to the lists of config.yaml, and has its fields in a drop-in', () => {
    const { texts } = renderTree({
      kubelet: { config: { maxPods: 60, readOnlyPort: 0 }, flags: { 'root-dir': '/data' } },
      labels: { a: 'b', c: '' },
      taints: [{ key: 'k', value: 'v', effect: 'NoSchedule' }],
    });
    expect(parse(texts[SETTINGS]!)).toEqual({
      'kubelet-arg+': ['read-only-port=0', 'root-dir=/data'],
      'node-label+': ['a=b', 'c='],
      'node-taint+': ['k=v:NoSchedule'],
    });
    expect(parse(texts[DROP_IN]!)).toEqual({
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      maxPods: 60,
    });
  });

  it('says that an older node would ignore the drop-in, unless the profile names its version', () => {
    const kubelet = { config: { maxPods: 60 } };
    expect(renderTree({ kubelet }).notes.join()).toContain('before 1.32 ignores');
    expect(renderTree({ kubelet }, { kubeletVersion: '1.31' }).notes.join()).not.toContain('1.32');
    expect(renderTree({ kubelet, machine: { kubeletVersion: '1.33' } }).notes.join()).not.toContain('1.32');
  });

  it("outbids RKE2's own flags with flags", () => {
    const { texts } = renderTree({ kubelet: { config: { syncFrequency: '2m' } } }, { to: 'rke2' });
    expect(parse(texts[SETTINGS.replace('k3s', 'rke2')]!)['kubelet-arg+']).toEqual(['sync-frequency=2m']);
  });

  it.each<[object, string[]]>([
    [{ maxPods: 60, failSwapOn: true }, ['fail-swap-on=true', 'max-pods=60']],
    [
      { evictionHard: { 'memory.available': '500Mi', 'nodefs.available': '8%' } },
      ['eviction-hard=imagefs.available<5%,memory.available<500Mi,nodefs.available<8%'],
    ],
    [{ clusterDNS: ['10.0.0.1', '10.0.0.2'] }, ['cluster-dns=10.0.0.1,10.0.0.2']],
    [{ registerWithTaints: [{ key: 'a', effect: 'NoExecute' }] }, ['register-with-taints=a:NoExecute']],
    [
      { memoryManagerPolicy: 'Static', kubeReserved: { memory: '1Gi' } },
      ['kube-reserved=memory=1Gi', 'memory-manager-policy=Static', 'reserved-memory=0:memory=1Gi'],
    ],
  ])('takes %j as flags before 1.32', (config, flags) => {
    const { texts, errors } = renderTree({ kubelet: { config } }, { kubeletVersion: '1.31' });
    expect(errors).toEqual([]);
    expect(parse(texts[SETTINGS]!)['kubelet-arg+']).toEqual(flags);
    expect(texts[DROP_IN]).toBeUndefined();
  });

  it("warns when a list of unsafe sysctls drops ServiceLB's", () => {
    const warnings = (allowedUnsafeSysctls: string[]) =>
      renderTree({ kubelet: { config: { allowedUnsafeSysctls } } }).diagnostics.filter(({ message }) =>
        message.includes('ServiceLB'),
      );
    expect(warnings(['net.core.somaxconn'])).toHaveLength(1);
    expect(warnings(['net.*'])).toEqual([]);
  });
});

it.each<[object, string]>([
  [
    { machine: { kubeletVersion: '1.31' }, kubelet: { config: { containerLogMaxWorkers: 2 } } },
    'kubelet.config.containerLogMaxWorkers',
  ],
  [{ kubelet: { removeFlags: ['max-pods'] } }, 'kubelet.removeFlags'],
  [{ bootstrap: {} }, 'bootstrap'],
  [{ machine: { kubeletVersion: '1.30' }, containerd: { config: DOWNLOADS } }, 'containerd.config'],
  [{ machine: { kubeletVersion: 'v1.32.1+k3s1' }, containerd: { config: DOWNLOADS } }, 'containerd.config'],
  [{ containerd: { config: 'version = 3\nroot = "/data"\n' } }, 'containerd.config'],
  [
    { containerd: { config: 'version = 2\n[plugins."io.containerd.grpc.v1.cri".cni]\nbin_dir = "/x"\n' } },
    'containerd.config',
  ],
  [mirrored({ headers: { 'X-A': 'b' } }), 'registries.mirrors.headers'],
  [mirrored({ capabilities: ['pull'] }), 'registries.mirrors.capabilities'],
  [mirrored({}, { server: 'https://other.example' }), 'registries.server'],
  [mirrored({}, { ifExists: 'Keep' }), 'registries.ifExists'],
  [unit('Requires=kubelet.service'), 'units'],
  [{ units: [{ name: 'containerd.service', dropIns: [{ name: 'a.conf', content: '[Service]\nNice=1\n' }] }] }, 'units'],
])('fails by name on %j, and renders once that is allowed', (spec, name) => {
  expect(renderTree(spec).errors).toEqual([name]);
  expect(renderTree(spec, { allowMissing: [name] }).errors).toEqual([]);
});

describe('registries.yaml', () => {
  it.each([
    [{ url: 'https://m.example/proxy' }, 'https://m.example/proxy/v2'],
    [{ url: 'https://m.example/v2/proxy', overridePath: true }, 'https://m.example/v2/proxy'],
    [{ url: 'http://m.example:5000' }, 'http://m.example:5000'],
  ])('keeps the API root of %j', (mirror, endpoint) => {
    const { texts, errors } = renderTree(mirrored(mirror));
    expect(errors).toEqual([]);
    expect(parse(texts[REGISTRIES]!)).toEqual({ mirrors: { 'docker.io': { endpoint: [endpoint] } } });
  });

  it("holds a Secret's login, for root alone", () => {
    const content = JSON.stringify({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'login' },
      type: 'kubernetes.io/basic-auth',
      stringData: { username: 'me', password: 'a: #"b' },
    });
    const spec = mirrored({ auth: { secretRef: { name: 'login' } } });
    const { texts, modes } = renderTree(spec, { secrets: [{ file: 's.json', content }] });
    expect(parse(texts[REGISTRIES]!).configs).toEqual({
      'm.example': { auth: { username: 'me', password: 'a: #"b' } },
    });
    expect(modes[REGISTRIES]).toBe(0o600);
  });

  it('refuses two mirrors of one host that differ in TLS', () => {
    const mirrors = [{ url: 'https://m.example/a' }, { url: 'https://m.example/b', skipVerify: true }];
    expect(renderTree({ registries: [{ host: 'docker.io', mirrors }] }).errors).toEqual(['platform-refuses']);
  });

  it("merges into a node's own file, and a second run changes nothing", () => {
    const content = '# ours\nmirrors:\n  quay.io:\n    endpoint: [https://q.example] # near\n';
    const into = (text: string) => renderTree(mirrored({}), { into: { file: 'r.yaml', content: text } });
    const merged = into(content).texts[REGISTRIES]!;
    expect(merged).toContain(content);
    expect(Object.keys(parse(merged).mirrors)).toEqual(['quay.io', 'docker.io']);
    expect(into(merged).texts[REGISTRIES]).toBe(merged);
    expect(into('token: x\n').errors).toEqual(['unrecognised-input']);
    expect(renderTree(mirrored({})).notes.join()).toContain('--into');
  });

  describe('over what the node has for the same mirror', () => {
    const content = `mirrors:
  docker.io:
    endpoint: [https://old.example]
configs:
  m.example:
    tls:
      insecure_skip_verify: true # for now
`;
    const into = (spec: object, text = content) => renderTree(spec, { into: { file: 'r.yaml', content: text } });

    it.each<[object, boolean]>([
      [{ skipVerify: false }, false],
      [{ ca: CA }, false],
      [{ skipVerify: true }, true],
    ])('checks the certificate as %j says', (mirror, isSkipped) => {
      const merged = into(mirrored(mirror)).texts[REGISTRIES]!;
      expect(parse(merged).configs['m.example'].tls.insecure_skip_verify).toBe(isSkipped);
      expect(into(mirrored(mirror), merged).texts[REGISTRIES]).toBe(merged);
    });

    it('fails where the certificate would go unchecked without the profile saying so', () => {
      expect(into(mirrored({})).errors).toEqual(['platform-overrides']);
    });

    it('takes the endpoints from a registry that has no mirrors in the profile', () => {
      const { texts } = into({ registries: [{ host: 'docker.io', mirrors: [] }] });
      expect(parse(texts[REGISTRIES]!).mirrors).toEqual({ 'docker.io': { endpoint: [] } });
    });

    it("leaves no other login beside the profile's", () => {
      const secret = JSON.stringify({
        apiVersion: 'v1',
        kind: 'Secret',
        type: 'kubernetes.io/basic-auth',
        metadata: { name: 'a' },
        stringData: { username: 'u', password: 'p' },
      });
      const { texts } = renderTree(mirrored({ auth: { secretRef: { name: 'a' } } }), {
        into: { file: 'r.yaml', content: 'configs:\n  m.example:\n    auth:\n      identity_token: old\n' },
        secrets: [{ file: 's.yaml', content: secret }],
      });
      expect(parse(texts[REGISTRIES]!).configs['m.example'].auth).toEqual({ username: 'u', password: 'p' });
    });
  });
});

it('needs a template for containerd only where the base may import nothing', () => {
  const names = (kubeletVersion: string) =>
    Object.keys(renderTree({ containerd: { config: DOWNLOADS } }, { kubeletVersion }).texts).filter((path) =>
      path.startsWith(CONTAINERD),
    );
  const dropIn = `${CONTAINERD}/config-v3.toml.d/zz-nodetailor.toml`;
  expect(names('1.34')).toEqual([dropIn, `${CONTAINERD}/config-v3.toml.tmpl`]);
  expect(names('1.36')).toEqual([dropIn]);
});

it('refuses a file of the profile that stands where the target writes', () => {
  const files = [{ path: `/${CONTAINERD}/config.toml.tmpl`, content: '{{ template "base" . }}\n' }];
  expect(renderTree({ files, containerd: { config: DOWNLOADS } }).errors).toEqual(['file-conflict']);
});

it('orders units against the services that a node has', () => {
  const tuning = { cpu: { reserved: '0-1', isolated: '2-3' } };
  const { texts, errors } = renderTree({ tuning, hugepages: [{ size: '2M', count: 8 }] }, { to: 'rke2' });
  const orders = Object.values(texts).flatMap((text) => text.match(/^Before=.*/gm) ?? []);
  expect(errors).toEqual([]);
  expect(orders.join()).not.toContain('kubelet.service');
  expect(orders).toContain('Before=rke2-server.service rke2-agent.service');
  expect(
    renderTree(unit('Before=kubelet.service')).texts['etc/systemd/system/a.service.d/zz-nodetailor-order.conf'],
  ).toBe('[Unit]\nBefore=k3s.service k3s-agent.service\n');
});

describe('the output as a folder', () => {
  const spec = {
    kubelet: {
      config: { maxPods: 60, evictionHard: { 'memory.available': '500Mi' } },
      flags: { 'root-dir': '/data' },
    },
    labels: { a: 'b' },
    taints: [{ key: 'k', effect: 'NoSchedule' }],
    containerd: { config: DOWNLOADS },
    ...mirrored({ ca: CA }),
    sysctls: { 'net.ipv4.ip_local_port_range': '33000 60000' },
    kernelModules: ['br_netfilter'],
    kernelArguments: ['audit=1', 'quiet'],
    hugepages: [
      { size: '2M', count: 8 },
      { size: '1G', count: 2, node: 0 },
    ],
  };

  it.each([
    ['k3s', 'out/'],
    ['rke2', ''],
  ] as const)('passes check for %s, and gives the settings back', (to, root) => {
    const folder = asFolder(renderTree(spec, { to }).texts, root);
    const report = checkInputs(folder, {});
    expect([report.diagnostics, report.skipped]).toEqual([[], []]);
    const formats = ['config.yaml', 'registries.yaml', 'kubelet drop-in', 'containerd drop-in'];
    const checked = report.checked.map(({ kind }) => kind.replace(/^(k3s|RKE2) /, ''));
    expect(checked).toEqual(expect.arrayContaining(formats));
    const back = convert(folder, { absolutePath: (file) => file, readNamed: () => undefined });
    expect(back.diagnostics).toEqual([]);
    expect(back.spec).toMatchObject({ ...spec, containerd: { config: expect.stringContaining('downloads = 7') } });
    expect(back.spec.kubelet).toEqual(spec.kubelet);
  });

  it('judges a drop-in together with config.yaml, and by the version', () => {
    const { texts } = renderTree({ kubelet: { config: { cpuManagerPolicy: 'static', kubeReserved: { cpu: '1' } } } });
    const codes = (files: Record<string, string>, kubeletVersion: string) =>
      checkInputs(asFolder(files), { kubeletVersion }).diagnostics.map(({ code }) => code);
    expect(codes(texts, '1.31')).toEqual(['ignored-drop-in']);
    expect(codes({ ...texts, [SETTINGS]: 'kubelet-arg+: [kube-reserved=memory=1Gi]\n' }, '1.34')).toContain(
      'missing-setting',
    );
  });
});
