// The patch that render writes for Talos.
import { rootCertificates } from 'node:tls';
import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { converted, findings } from '../../support/distros.ts';
import { everyPart, renderTalos, TUNING } from '../../support/talos.ts';

const CA = `${rootCertificates[0]}\n`;
const RESERVED = { cpu: '50m', memory: '384Mi', pid: '100', 'ephemeral-storage': '256Mi' };
const extraConfig = (config: object, rest = {}) =>
  renderTalos({ kubelet: { config }, ...rest }).machine.kubelet.extraConfig;
const mirror = (fields: string) => `registries:\n- host: a.io\n  mirrors:\n  - url: https://m.io\n    ${fields}`;
const toml = (text: string) => `containerd:\n  config: |\n    version = 3\n    ${text}`;
const IMAGES = 'plugins."io.containerd.cri.v1.images"';

describe('render --to talos', () => {
  it('gives every part back', () => {
    const { content, errors, mode } = renderTalos(everyPart(CA));
    expect({ errors, mode }).toEqual({ errors: [], mode: 0o644 });
    expect(findings({ 'patch.yaml': content }).filter((finding) => !finding.endsWith('?'))).toEqual([]);
    expect(converted({ 'patch.yaml': content })).toMatchObject({
      errors: [],
      spec: everyPart(CA),
    });
  });

  it("keeps Talos's other reservations and the kubelet's other thresholds", () => {
    expect(extraConfig({ systemReserved: { cpu: '1' }, evictionHard: { 'memory.available': '1Gi' } })).toMatchObject({
      systemReserved: { ...RESERVED, cpu: '1' },
      evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '10%', 'imagefs.available': '15%' },
    });
    const nodeSelector = { matchLabels: { 'node-role.kubernetes.io/control-plane': '' } };
    expect(extraConfig({ systemReserved: { cpu: '1' } }, { nodeSelector }).systemReserved.memory).toBe('512Mi');
    expect(extraConfig({ systemReserved: { pid: '5' }, reservedSystemCPUs: '0' }).systemReserved.cpu).toBeUndefined();
    expect(extraConfig({ maxPods: 50 })).toEqual({ maxPods: 50 });
  });

  it("counts Talos's reservation in reservedMemory, and pins it", () => {
    expect(extraConfig({ memoryManagerPolicy: 'Static', kubeReserved: { memory: '16Mi' } })).toMatchObject({
      reservedMemory: [{ numaNode: 0, limits: { memory: '500Mi' } }],
      systemReserved: RESERVED,
    });
  });

  it("switches Talos's shutdown periods off for periods by priority", () => {
    const shutdownGracePeriodByPodPriority = [{ priority: 0, shutdownGracePeriodSeconds: 60 }];
    expect(extraConfig({ shutdownGracePeriodByPodPriority })).toMatchObject({
      shutdownGracePeriod: '0s',
      shutdownGracePeriodCriticalPods: '0s',
    });
  });

  it.each<[string, string]>([
    ['kubelet:\n  config:\n    port: 1234', '7 platform-refuses'],
    ['kubelet:\n  config:\n    protectKernelDefaults: true', '7 platform-refuses'],
    ['kubelet:\n  flags:\n    resolv-conf: /a', '7 platform-refuses'],
    ['kubelet:\n  flags:\n    cert-dir: /a', '7 platform-refuses'],
    ['kubelet:\n  config:\n    cgroupDriver: systemd', '7 invalid-value'],
    ['kubelet:\n  config:\n    staticPodURL: https://a.io', '7 platform-overrides'],
    ['kubelet:\n  flags:\n    container-runtime-endpoint: unix:///a', '7 platform-overrides'],
    ['kubelet:\n  config:\n    shutdownGracePeriod: 5s', '7 conflicting-settings'],
    ['sysctls:\n  vm.overcommit_memory: "2"', '6 kernel-defaults'],
    [
      `files:\n- {path: /etc/cri/conf.d/20-customization.part, content: ""}\n${toml('oom_score = 1')}`,
      '6 file-conflict',
    ],
  ])('refuses %j', (spec, finding) => {
    expect(renderTalos(spec).errors.map(({ line, code }) => `${line} ${code}`)).toEqual([finding]);
  });

  it.each<[string, string, string]>([
    ['units', 'units:\n- {name: a.service, enabled: true}', 'a.service'],
    ['kubelet.removeFlags', 'kubelet: {removeFlags: [max-pods]}', 'max-pods'],
    ['labels', 'labels: {node-role.kubernetes.io/gpu: ""}', 'gpu'],
    ['sysctls', 'sysctls: {"net.ipv4.conf.*.rp_filter": "0"}', 'rp_filter'],
    ['hugepages', 'hugepages: [{size: 2M, count: 9}, {size: 2M, count: 4, node: 0}]', 'kernel.mm'],
    ['kernelArguments', 'kernelArguments: [talos.dashboard.disabled=1, a=b]', 'dashboard'],
    ['files', 'files: [{path: /etc/a, content: a}]', '/etc/a'],
    ['files', 'files: [{path: /various, content: a}]', '/various'],
    ['files.ifExists', 'files: [{path: /var/a, content: a, ifExists: Keep}]', '/var/a'],
    ['registries.ifExists', 'registries: [{host: a.io, ifExists: Keep, mirrors: [{url: "https://m.io"}]}]', 'm.io'],
    ['registries.mirrors.headers', mirror('headers: {x-team: blue}'), 'blue'],
    ['registries.mirrors.capabilities', mirror('capabilities: [pull]'), 'm.io'],
    ['registries.mirrors', mirror('verify: true\n  - {url: "https://m.io/b", skipVerify: true}'), 'SkipVerify'],
    ['containerd.config', toml(`${IMAGES}.registry.config_path = "/var/a"`), 'config_path'],
    [
      'containerd.config',
      toml('plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options.SystemdCgroup = true'),
      'SystemdCgroup',
    ],
  ])('names the gap %s in %j', (name, spec, leftOut) => {
    expect(renderTalos(spec).errors.map(({ fix }) => /--allow-missing (\S+)\.$/.exec(fix)?.[1])).toEqual([name]);
    const { content, errors } = renderTalos(spec, [name]);
    expect(errors).toEqual([]);
    expect(content).not.toContain(leftOut);
  });

  it("translates containerd's keys to version 3", () => {
    const config = 'version = 2\noom_score = 5\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = 8\n';
    const [file] = renderTalos({ containerd: { config } }).machine.files;
    expect(file).toMatchObject({ path: '/etc/cri/conf.d/20-customization.part', op: 'create' });
    expect(parse(file.content)).toEqual({
      version: 3,
      oom_score: 5,
      plugins: { 'io.containerd.cri.v1.images': { max_concurrent_downloads: 8 } },
    });
  });

  it("gives a login to the mirror's host, in a private file", () => {
    const { documents, mode } = renderTalos(mirror('auth: {secretRef: {name: login}}'));
    expect(documents[1]).toEqual({
      apiVersion: 'v1alpha1',
      kind: 'RegistryAuthConfig',
      name: 'm.io',
      auth: btoa('me:p:w #1'),
    });
    expect(mode).toBe(0o600);
  });

  it("is private if the kubelet's settings hold a token", () => {
    const { errors, mode } = renderTalos({ kubelet: { config: { staticPodURLHeader: { Authorization: ['t'] } } } });
    expect({ errors, mode }).toEqual({ errors: [], mode: 0o600 });
  });

  it('has the kubelet read a static pod', () => {
    const { machine } = renderTalos({ files: [{ path: '/etc/kubernetes/manifests/a.yaml', content: '' }] });
    expect(machine.kubelet).toEqual({ disableManifestsDirectory: false });
  });

  it('warns that kernel arguments need GRUB', () => {
    const { diagnostics } = renderTalos('kernelArguments: [iommu=pt]');
    expect(diagnostics).toMatchObject([
      { severity: 'warning', line: 5, message: expect.stringContaining('systemd-boot') },
    ]);
  });

  it('writes what it can of a tuning, once the loss of its scripts is accepted', () => {
    const tuning = { ...TUNING, hugepages: { pages: [{ size: '2M', count: 8, node: 0 }] } };
    expect(renderTalos({ tuning }).errors).toMatchObject([{ code: 'cannot-express' }]);
    const { machine, errors } = renderTalos({ tuning }, ['tuning']);
    expect(errors).toEqual([]);
    expect(machine.kubelet.extraConfig).toMatchObject({ reservedSystemCPUs: '0', memoryManagerPolicy: 'Static' });
    expect(machine.install.extraKernelArgs).toContain('nohz_full=1');
    expect(machine.sysfs).toEqual({ 'devices.system.node.node0.hugepages.hugepages-2048kB.nr_hugepages': '8' });
    expect(machine.files).toBeUndefined();
  });
});
