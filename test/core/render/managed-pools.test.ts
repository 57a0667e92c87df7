// The targets gke and aks.
import { describe, expect, it } from 'vitest';
import { converted, findings } from '../../support/distros.ts';
import { AKS_SPEC, GKE_SPEC, renderPool } from '../../support/managed-pools.ts';

const kubelet = (config: object) => ({ kubelet: { config } });
const mirror = (fields: object) => ({
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://m.example.com', ...fields }] }],
});
const soft = (threshold: string, grace: string) =>
  kubelet({ evictionSoft: { 'memory.available': threshold }, evictionSoftGracePeriod: { 'memory.available': grace } });

describe('exact conversions', () => {
  it.each<['gke' | 'aks', object, string]>([
    ['gke', kubelet({ shutdownGracePeriod: '2m' }), 'shutdownGracePeriodSeconds: 120'],
    ['gke', kubelet({ containerLogMaxSize: '16M' }), 'containerLogMaxSize: 15625Ki'],
    ['gke', kubelet({ readOnlyPort: 0 }), 'insecureKubeletReadonlyPortEnabled: false'],
    ['gke', kubelet({ cpuManagerPolicy: 'static' }), 'cpuManagerPolicy: static'],
    ['gke', kubelet({ memoryManagerPolicy: 'Static' }), 'memoryManager:\n    policy: Static'],
    ['gke', kubelet({ maxParallelImagePulls: 2, serializeImagePulls: false }), 'maxParallelImagePulls: 2'],
    ['gke', { kubelet: { flags: { 'pod-max-pids': '2048' } } }, 'podPidsLimit: 2048'],
    ['gke', { sysctls: { 'vm/swappiness': '1' } }, 'vm.swappiness: "1"'],
    ['gke', mirror({}), '- HOST_CAPABILITY_PULL\n    - HOST_CAPABILITY_RESOLVE\n'],
    ['gke', mirror({ skipVerify: false }), 'm.example.com'],
    ['aks', kubelet({ containerLogMaxSize: '1G' }), '"containerLogMaxSizeMB": 1000'],
    ['aks', kubelet({ kubeReserved: { cpu: '1.5' } }), '"cpuMillicores": 1500'],
    ['aks', kubelet({ kubeReserved: { memory: '1Gi' } }), '"memoryMB": 1024'],
    ['aks', kubelet({ seccompDefault: false }), '"seccompDefault": "Unconfined"'],
    ['aks', { sysctls: { 'net.ipv4.tcp_tw_reuse': '0' } }, '"netIpv4TcpTwReuse": false'],
    ['aks', { sysctls: { 'net.ipv4.ip_local_port_range': '33000\t60000' } }, '"33000 60000"'],
    ['aks', { kernelArguments: ['transparent_hugepage=never'] }, '"transparentHugePageEnabled": "never"'],
  ])('%s %j', (to, spec, expected) => {
    const { files, errors } = renderPool(to, spec);
    expect(errors).toEqual([]);
    expect(Object.values(files)).toEqual([expect.stringContaining(expected)]);
  });
});

describe('values that the platform cannot hold', () => {
  it.each<['gke' | 'aks', object, string]>([
    ['gke', kubelet({ podPidsLimit: 100 }), 'kubelet.config.podPidsLimit'],
    ['gke', kubelet({ shutdownGracePeriod: '45s' }), 'kubelet.config.shutdownGracePeriod'],
    ['gke', kubelet({ shutdownGracePeriod: '30500ms' }), 'kubelet.config.shutdownGracePeriod'],
    ['gke', kubelet({ readOnlyPort: 8080 }), 'kubelet.config.readOnlyPort'],
    ['gke', kubelet({ containerLogMaxSize: '50M' }), 'kubelet.config.containerLogMaxSize'],
    ['gke', kubelet({ containerLogMaxSize: '1Gi' }), 'kubelet.config.containerLogMaxSize'],
    ['gke', soft('5%', '1m'), 'kubelet.config.evictionSoft.memory.available'],
    ['gke', soft('1Gi', '0s'), 'kubelet.config.evictionSoftGracePeriod.memory.available'],
    ['gke', { sysctls: { 'net.core.somaxconn': '100' } }, 'sysctls.net.core.somaxconn'],
    ['aks', kubelet({ containerLogMaxSize: '50Mi' }), 'kubelet.config.containerLogMaxSize'],
    ['aks', kubelet({ kubeReserved: { memory: '1G' } }), 'kubelet.config.kubeReserved.memory'],
    ['aks', kubelet({ kubeReserved: { cpu: '100m' } }), 'kubelet.config.kubeReserved.cpu'],
    ['aks', kubelet({ evictionHard: { 'memory.available': '50Mi' } }), 'kubelet.config.evictionHard.memory.available'],
    ['aks', kubelet({ evictionHard: { 'nodefs.available': '5%' } }), 'kubelet.config.evictionHard.nodefs.available'],
    ['aks', { sysctls: { 'net.core.somaxconn': '1024' } }, 'sysctls.net.core.somaxconn'],
    ['aks', { sysctls: { 'vm.swappiness': '010' } }, 'sysctls.vm.swappiness'],
    ['aks', { sysctls: { 'fs.file-max': '9223372036854775807' } }, 'sysctls.fs.file-max'],
    ['aks', { sysctls: { 'net.ipv4.tcp_tw_reuse': '2' } }, 'sysctls.net.ipv4.tcp_tw_reuse'],
  ])('%s %j', (to, spec, path) => {
    const { faults, files } = renderPool(to, spec, { allowMissing: ['kubelet.config', 'sysctls'] });
    expect(faults).toEqual([`invalid-value spec.${path}`]);
    expect(files).toEqual({});
  });

  it("gives a range in the profile's units", () => {
    const { errors } = renderPool('aks', kubelet({ kubeReserved: { cpu: '100m' } }));
    expect(errors[0]?.message).toContain('is 100m, but AKS needs at least 140m');
  });

  it('refuses an eleventh mirror on GKE', () => {
    const mirrors = Array.from({ length: 11 }, (_, index) => ({ url: `https://m${index}.example.com` }));
    const { faults } = renderPool('gke', { registries: [{ host: 'docker.io', mirrors }] });
    expect(faults).toEqual(['platform-refuses spec.registries[0].mirrors[10]']);
  });
});

describe('gaps', () => {
  it.each<['gke' | 'aks', object, string, string?]>([
    ['gke', kubelet({ maxPods: 60 }), 'kubelet.config.maxPods', '--max-pods-per-node 60'],
    ['gke', kubelet({ evictionHard: { 'memory.available': '1Gi' } }), 'kubelet.config.evictionHard'],
    ['gke', kubelet({ featureGates: { CustomCPUCFSQuotaPeriod: true } }), 'kubelet.config.featureGates'],
    ['gke', { labels: { b: '2', a: '1' } }, 'labels', '--node-labels a=1,b=2'],
    ['gke', { dedicatedTo: ['nvidia.com/gpu'] }, 'dedicatedTo', '--node-taints nvidia.com/gpu=:NoSchedule'],
    ['gke', { sysctls: { 'kernel.pid_max': '65536' } }, 'sysctls'],
    ['gke', { hugepages: [{ size: '2M', count: 1, node: 0 }] }, 'hugepages'],
    ['gke', { kernelArguments: ['transparent_hugepage=never', 'audit=0'] }, 'kernelArguments'],
    ['gke', { registries: [{ host: '_default', mirrors: [{ url: 'https://m.example.com' }] }] }, 'registries'],
    ['gke', { kernelArguments: ['transparent_hugepage=always', 'transparent_hugepage=never'] }, 'kernelArguments'],
    ['gke', mirror({ skipVerify: true }), 'registries.mirrors.skipVerify'],
    ['aks', kubelet({ maxPods: 60 }), 'kubelet.config.maxPods', '--max-pods 60'],
    ['aks', kubelet({ kubeReserved: { cpu: '1', pid: '100' } }), 'kubelet.config.kubeReserved'],
    ['aks', { labels: { b: '2', a: '1' } }, 'labels', '--labels a=1 b=2'],
    ['aks', { taints: [{ key: 'a', value: 'b', effect: 'NoExecute' }] }, 'taints', '--node-taints a=b:NoExecute'],
    ['aks', { sysctls: { 'kernel.pid_max': '65536' } }, 'sysctls'],
    ['aks', { hugepages: [{ size: '2M', count: 1 }] }, 'hugepages'],
    ['aks', mirror({}), 'registries'],
  ])('%s %j', (to, spec, name, flag = '') => {
    const { errors } = renderPool(to, spec);
    expect(errors.map(({ fix }) => fix)).toEqual([expect.stringContaining(`--allow-missing ${name}.`)]);
    expect(errors[0]?.fix).toContain(flag);
    expect(renderPool(to, spec, { allowMissing: [name] }).errors).toEqual([]);
  });
});

describe('every field', () => {
  it.each([
    ['gke', GKE_SPEC, { shutdownGracePeriod: '120s' }],
    ['aks', AKS_SPEC, { kubeReserved: { cpu: '200m', memory: '1024Mi' } }],
  ] as const)('of %s is checked and read back', (to, spec, respelt) => {
    const { files, errors } = renderPool(to, spec);
    expect(errors).toEqual([]);
    expect(findings(files).filter((finding) => !finding.endsWith('mirror-not-resolving?'))).toEqual([]);
    const { readOnlyPort: _default, ...config } = { readOnlyPort: 0, ...spec.kubelet.config, ...respelt };
    expect(converted(files)).toMatchObject({ errors: [], spec: { ...spec, kubelet: { config } } });
  });

  it("says which of AKS's fields are in preview", () => {
    expect(renderPool('aks', AKS_SPEC).notes.join()).toContain(
      'seccompDefault, kubeReserved and hardEvictionThreshold',
    );
  });
});

describe("GKE's containerd file", () => {
  const withLogin = () => renderPool('gke', mirror({ headers: { Authorization: 'Bearer abc' } }));

  it('is private if it has headers', () => {
    expect(withLogin().modes).toEqual([0o600]);
    expect(renderPool('gke', mirror({})).modes).toEqual([0o644]);
  });

  it('gives no login to a profile', () => {
    expect(converted(withLogin().files).errors).toEqual(['cannot-express']);
    expect(JSON.stringify(converted(withLogin().files, ['registry-auth']).spec)).not.toContain('abc');
  });

  it('gives a mirror all capabilities unless it names some', () => {
    const files = { 'c.yaml': 'registryHosts:\n- server: quay.io\n  hosts:\n  - host: m.example.com' };
    const mirrors = [{ url: 'https://m.example.com', capabilities: ['pull', 'resolve', 'push'] }];
    expect(converted(files)).toMatchObject({ errors: [], spec: { registries: [{ host: 'quay.io', mirrors }] } });
  });

  it.each([
    ['capabilities: [pull]', '5 invalid-value'],
    ['skipVerify: true', '5 platform-refuses'],
    ['header: [{key: a, value: b}]', '5 wrong-type'],
  ])('is refused with %s', (line, finding) => {
    const text = `registryHosts:\n- server: quay.io\n  hosts:\n  - host: m.example.com\n    ${line}`;
    expect(findings({ 'c.yaml': text })).toEqual([finding]);
  });
});
