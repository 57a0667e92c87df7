// The bottlerocket target.
import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { convert } from '../../../src/core/check/convert.ts';
import { check, render } from '../../../src/index.ts';
import { profile, profileText, rendered, SANDBOX } from '../../support/documents.ts';

const to = 'bottlerocket';
const CA = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n';
const toml = (spec: object, options = {}) => rendered(profile(spec), { to, ...options })['test.toml']!;
const settings = (spec: object, options = {}): any => parse(toml(spec, options)).settings;
const config = (fields: object) => ({ kubelet: { config: fields } });
const mirrors = (...list: object[]) => ({ registries: [{ host: 'docker.io', mirrors: list }] });
const errors = (input: Parameters<typeof render>[0]) =>
  render(input, { to }).diagnostics.filter(({ severity }) => severity === 'error');
const TUNED = {
  machine: SANDBOX,
  tuning: { cpu: { reserved: '0-1', isolated: '2-7' }, numa: { topologyPolicy: 'single-numa-node' } },
};

describe('the kubelet', () => {
  it.each([
    [
      { registryPullQPS: 0, cpuCFSQuota: false },
      { 'registry-qps': 0, 'cpu-cfs-quota-enforced': false },
    ],
    [{ kubeReserved: { cpu: '1' } }, { 'kube-reserved': { cpu: '1' } }],
    [{ reservedSystemCPUs: '0-1' }, { 'reserved-cpus': '0-1' }],
    [
      {
        cpuManagerPolicy: 'static',
        cpuManagerPolicyOptions: { 'full-pcpus-only': 'true', 'strict-cpu-reservation': 'false' },
      },
      { 'cpu-manager-policy': 'static', 'cpu-manager-policy-options': ['full-pcpus-only'] },
    ],
    [{ cgroupDriver: 'systemd', protectKernelDefaults: true, readOnlyPort: 0 }, {}],
    [{ registerWithTaints: [{ key: 'a', effect: 'NoExecute' }] }, { 'node-taints': { a: [':NoExecute'] } }],
  ])('gets %j', (fields, kubernetes) => {
    expect(settings(config(fields))).toEqual({ kubernetes });
  });

  it('keeps the other eviction thresholds, and switches one off in the way that Bottlerocket takes', () => {
    const { kubernetes } = settings(
      config({ evictionHard: { 'memory.available': '1Gi', 'imagefs.available': '100%' } }),
    );
    expect(kubernetes['eviction-hard']).toMatchObject({
      'memory.available': '1Gi',
      'nodefs.available': '10%',
      'nodefs.inodesFree': '5%',
      'imagefs.available': '0%',
    });
  });

  it.each([
    [{ kubeReserved: { memory: '1Gi' } }, '1Gi', '1124Mi'],
    [{ maxPods: 29 }, '574Mi', '674Mi'],
    [{ maxPods: 110, systemReserved: { memory: '1Mi' } }, '1465Mi', '1566Mi'],
  ])('gives the memory manager the exact sum with %j', (fields, own, memory) => {
    expect(settings(config({ memoryManagerPolicy: 'Static', ...fields })).kubernetes).toMatchObject({
      'kube-reserved': { memory: own },
      'memory-manager-policy': 'Static',
      'memory-manager-reserved-memory': { 0: { enabled: true, memory } },
    });
  });

  it("never lowers Bottlerocket's reservation to a tuning's default", () => {
    const { kubernetes, boot } = settings(TUNED, { allowMissing: ['tuning', 'kubelet.config.memoryManagerPolicy'] });
    expect(kubernetes).toMatchObject({ 'reserved-cpus': '0-1', 'cpu-manager-policy': 'static' });
    expect([kubernetes['kube-reserved'], kubernetes['memory-manager-policy']]).toEqual([undefined, undefined]);
    expect(boot['kernel-parameters'].isolcpus).toEqual(['managed_irq,2-7']);
  });
});

it.each<[string, object]>([
  ['kubelet.config.featureGates', config({ featureGates: { GracefulNodeShutdown: true } })],
  ['kubelet.config.serializeImagePulls', config({ serializeImagePulls: true })],
  ['kubelet.config.memoryManagerPolicy', config({ memoryManagerPolicy: 'Static' })],
  ['kubelet.flags', { kubelet: { flags: { 'root-dir': '/data' } } }],
  ['kubelet.removeFlags', { kubelet: { removeFlags: ['node-ip'] } }],
  ['files', { files: [{ path: '/etc/a', content: 'a' }] }],
  ['sysctls', { sysctls: { 'net/ipv4/conf/eth0.100/rp_filter': '0' } }],
  ['kernelArguments', { kernelArguments: ['a/b=1'] }],
  [
    'hugepages',
    {
      hugepages: [
        { size: '2M', count: 8 },
        { size: '2M', count: 2, node: 0 },
      ],
    },
  ],
  ['containerd.config', { containerd: { config: 'version = 3\n[debug]\nlevel = "debug"\n' } }],
  ['registries.server', { registries: [{ host: 'a.io', server: 'https://b.io' }] }],
  ['registries.mirrors.skipVerify', mirrors({ url: 'https://a.io', skipVerify: true })],
  ['registries.mirrors.headers', mirrors({ url: 'https://a.io', headers: { A: 'b' } })],
  ['registries.mirrors.overridePath', mirrors({ url: 'https://a.io', overridePath: true })],
  [
    'registries.mirrors.capabilities',
    mirrors({ url: 'https://a.io', capabilities: ['pull'] }, { url: 'https://b.io' }),
  ],
  ['tuning', { ...TUNED, ...config({ maxPods: 110 }) }],
])('fails on %s by name', (name, spec) => {
  expect(errors(profile(spec)).map(({ fix }) => fix.split(' ').at(-1))).toEqual([`${name}.`]);
  expect(
    check(toml(spec, { allowMissing: [name] })).diagnostics.filter(({ severity }) => severity === 'error'),
  ).toEqual([]);
});

it.each([
  'kubelet: {config: {shutdownGracePeriod: 30s1m}}',
  'kubelet: {config: {containerLogMaxSize: "1E7"}}',
  'sysctls: {vm.overcommit_memory: "0"}',
])("refuses %s at the profile's line", (line) => {
  expect(errors(profileText(`priority: 1\n${line}`))).toMatchObject([{ line: 6 }]);
});

it.each([
  [{ url: 'https://a.io/' }, 'https://a.io'],
  [{ url: 'https://a.io/hub' }, 'https://a.io/hub/v2'],
  [{ url: 'https://a.io/v2/hub', overridePath: true }, 'https://a.io/v2/hub'],
])('asks the mirror %j at the same address', (mirror, endpoint) => {
  expect(settings(mirrors(mirror))['container-registry'].mirrors).toEqual([
    { registry: 'docker.io', endpoint: [endpoint] },
  ]);
});

it("gives a login to the mirror's host alone, in a private file", () => {
  const content = `apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ntype: kubernetes.io/basic-auth\nstringData: {username: me, password: 'a"b'}\n`;
  const spec = mirrors({ url: 'https://a.io:5000', auth: { secretRef: { name: 'login' } } }, { url: 'https://b.io' });
  const { outputs, diagnostics } = render(profile(spec), { to, secrets: [{ file: 'secret.yaml', content }] });
  expect(diagnostics).toEqual([]);
  const file = outputs[0]!.files[0] as any;
  expect(file.mode).toBe(0o600);
  expect((parse(file.content) as any).settings['container-registry'].credentials).toEqual([
    { registry: 'a.io:5000', auth: btoa('me:a"b') },
  ]);
});

it('takes huge pages out of the kernel parameters, which have no order', () => {
  const { boot, kernel } = settings({
    kernelArguments: ['hugepagesz=1G hugepages=2', 'nosoftlockup', 'console=a console=b'],
  });
  expect(boot).toEqual({ 'reboot-to-reconcile': true, 'kernel-parameters': { nosoftlockup: [], console: ['a', 'b'] } });
  expect(kernel.hugepages).toEqual({ static: { '1Gi': { count: '2' } } });
});

it('writes what init --from reads back', () => {
  const spec = {
    labels: { 'example.com/tier': 'gold' },
    taints: [
      { key: 'a', value: 'b', effect: 'NoSchedule' },
      { key: 'a', effect: 'NoExecute' },
    ],
    sysctls: { 'vm.max_map_count': '262144' },
    kernelModules: ['ip_vs'],
    kernelArguments: ['transparent_hugepage=never', 'nosoftlockup'],
    hugepages: [
      { size: '2M', count: 4, node: 0 },
      { size: '2M', count: 8, node: 1 },
    ],
    registries: [{ host: '_default', mirrors: [{ url: 'https://a.io', ca: CA, capabilities: ['pull'] }] }],
  };
  const containerd = { config: 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = 8\n' };
  const content = toml({ ...spec, containerd });
  const back = convert([{ file: 'input', content }], { absolutePath: (path) => path, readNamed: () => undefined });
  expect(back.spec).toMatchObject({
    ...spec,
    containerd: { config: expect.stringContaining('max_concurrent_downloads = 8') },
  });
});
