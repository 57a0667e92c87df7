// What `init` keeps of a /configz. test/real/adopt.test.ts asks real kubelets.
import { expect, it, onTestFinished, vi } from 'vitest';
import { printProfile } from '../../../src/cli/offline/init.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { locatedAt } from '../../../src/core/formats/located.ts';
import { CONFIG_HEADER } from '../../../src/core/kubelet/decode.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { KNOWN_VERSIONS, releaseOf } from '../../../src/core/kubelet/release.ts';
import { errorsIn, startOf } from '../../../src/core/values/diagnostic.ts';
import { parseQuantity } from '../../../src/core/values/quantity.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const CERTIFICATES = {
  tlsCertFile: '/var/lib/kubelet/pki/kubelet.crt',
  tlsPrivateKeyFile: '/var/lib/kubelet/pki/k.key',
};

function configzOf(fields: object, version = 34): string {
  const file = locatedAt<any>({ ...CONFIG_HEADER, ...CERTIFICATES, ...fields }, startOf('config.yaml'));
  return JSON.stringify({ kubeletconfig: layerConfig({ file, flags: [] }, releaseOf(version)).config });
}

const NO_FILES = { absolutePath: String, readNamed: () => undefined };

function adopted(content: string, options: object = {}) {
  const { spec, diagnostics } = convert([{ file: 'configz.json', content }], { ...NO_FILES, ...options });
  expect(errorsIn(diagnostics)).toEqual([]);
  return {
    spec,
    config: spec.kubelet!.config,
    said: diagnostics.map(({ message, fix }) => `${message} ${fix}`).join('\n'),
  };
}

it.each(KNOWN_VERSIONS)('keeps no default of kubelet 1.%i, with or without being told the version', (version) => {
  const content = configzOf({ maxPods: 60 }, version);
  expect(adopted(content).config).toEqual({ maxPods: 60 });
  expect(adopted(content, { kubeletVersion: `1.${version}` }).config).toEqual({ maxPods: 60 });
});

it.each<object>([
  { clusterDNS: ['10.96.0.10'], clusterDomain: 'cluster.local', cgroupDriver: 'systemd' },
  { address: '::', healthzPort: 0, failSwapOn: false, failCgroupV1: true },
  { featureGates: { KubeletCrashLoopBackOffMax: true } },
  { cpuManagerPolicy: 'static', kubeReserved: { cpu: '500m', memory: '1Gi' } },
  { kubeReserved: { cpu: '100m', memory: '333Mi' }, systemReserved: { cpu: '500m', memory: '1Gi' } },
  { evictionSoft: { 'memory.available': '1Gi' }, evictionSoftGracePeriod: { 'memory.available': '1m' } },
  { maxParallelImagePulls: 4, serializeImagePulls: false },
])('keeps %j', (fields) => {
  expect(adopted(configzOf(fields)).config).toEqual(fields);
});

it.each<[object, RegExp]>([
  [{}, /tlsCertFile and tlsPrivateKeyFile are not in the profile/],
  [{ address: '10.0.0.7', healthzBindAddress: '10.0.0.7', providerID: 'gce://p/z/n' }, /own name and addresses/],
  [{ resolvConf: '/run/systemd/resolve/resolv.conf', staticPodPath: 'manifests' }, /paths/],
  [{ registerWithTaints: [{ key: 'a', effect: 'NoExecute' }] }, /spec\.taints/],
  [
    { reservedSystemCPUs: '62-63', systemReserved: { cpu: '2' }, cpuManagerPolicy: 'static' },
    /cpuManagerPolicy is not/,
  ],
  [{ enforceNodeAllocatable: ['pods', 'kube-reserved'], kubeReservedCgroup: '/k' }, /enforceNodeAllocatable is not/],
  [{ maxPods: 58, kubeReserved: { cpu: '80m', memory: '893Mi' } }, /kubelet\.reserve: eks/],
  [{ kubeReserved: { cpu: '110m', memory: '5611Mi' } }, /kubelet\.reserve: gke/],
  [{ kubeReserved: { cpu: '180m', memory: '2250Mi' } }, /kubelet\.reserve: aks/],
  [{ evictionHard: { 'memory.available': '100Mi' } }, /no hard threshold for .*nodefs\.available/],
  [
    {
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
      readOnlyPort: 10255,
    },
    /open the kubelet's API/,
  ],
])('leaves out %j, and says why', (fields, reason) => {
  const { spec, config, said } = adopted(configzOf(fields));
  expect(config).toEqual({});
  expect(spec.taints).toBeUndefined();
  expect(said).toMatch(reason);
});

it("knows a node's own addresses and size", () => {
  const machine = { kubeletVersion: 34, runtime: 'containerd', cpus: 3n, memory: parseQuantity('3900Mi') };
  const fields = {
    clusterDNS: ['10.0.0.7'],
    tracing: { endpoint: 'node7:4317' },
    kubeReserved: { cpu: '70m', memory: '1Gi' },
    clusterDomain: 'node77',
  };
  const node = { identities: ['node7', '10.0.0.7'], machine };
  expect(adopted(configzOf(fields), { node }).config).toEqual({ clusterDomain: 'node77' });
});

it.each([
  { maxPods: 58, kubeReserved: { cpu: '100m', memory: '893Mi' } },
  { kubeReserved: { cpu: '140m', memory: '2250Mi' } },
  { kubeReserved: { cpu: '100m', memory: '2.2Gi' } },
  { kubeReserved: { cpu: '200m', memory: '4.1Gi' } },
])("keeps %j on a node of 2 CPUs and 16Gi, since it is no formula's figure for that size", (fields) => {
  const machine = { kubeletVersion: 34, runtime: 'containerd', cpus: 3n, memory: parseQuantity('16Gi') };
  expect(adopted(configzOf(fields), { node: { identities: [], machine } }).config).toEqual(fields);
});

it.each([
  ['gke', { cpu: '70m', memory: '1736Mi' }],
  ['aks', { cpu: '100m', memory: '1736Mi' }],
])('leaves out the figures of %s on a node of 7.5Gi', (formula, kubeReserved) => {
  const machine = { kubeletVersion: 34, runtime: 'containerd', cpus: 3n, memory: parseQuantity('7400Mi') };
  const { config, said } = adopted(configzOf({ kubeReserved }), { node: { identities: [], machine } });
  expect([config, said]).toEqual([{}, expect.stringContaining(`kubelet.reserve: ${formula}`)]);
});

it('knows a /configz that was saved as a KubeletConfiguration', () => {
  const { kubeletconfig } = JSON.parse(configzOf({ maxPods: 60 }));
  expect(adopted(JSON.stringify({ ...CONFIG_HEADER, ...kubeletconfig })).config).toEqual({ maxPods: 60 });
  expect(adopted(JSON.stringify({ ...CONFIG_HEADER, maxPods: 110 })).config).toEqual({ maxPods: 110 });
});

it('still refuses a value that no kubelet runs with', () => {
  const { diagnostics } = convert([{ file: 'configz.json', content: configzOf({ maxPods: -1 }) }], NO_FILES);
  expect(errorsIn(diagnostics)).toMatchObject([{ path: 'kubeletconfig.maxPods' }]);
});

it.each([0, 2])('prints no credential of a /configz that is indented by %i', async (indent) => {
  const fields = { staticPodURL: 'https://u:hunter2@pods.example/?t=hunter2', staticPodURLHeader: { X: ['hunter2'] } };
  const cwd = scratch({ 'configz.json': JSON.stringify(JSON.parse(configzOf(fields)), null, indent) });
  const { status, stdout, stderr } = await nodetailor(['init', '--from', 'configz.json'], { cwd });
  expect(status, stderr).toBe(0);
  expect(stderr).toContain('may hold credentials');
  expect(stdout + stderr).not.toContain('hunter2');
});

it('says that the profile of a node needs a selector before it can be applied', () => {
  const [stdout, stderr] = [process.stdout, process.stderr].map((each) =>
    vi.spyOn(each, 'write').mockReturnValue(true),
  );
  onTestFinished(() => void vi.restoreAllMocks());
  const node: any = { identities: [], machine: { kubeletVersion: 34, runtime: 'containerd' } };
  const configz = { file: 'node1/configz', content: configzOf({ maxPods: 60 }) };
  expect(printProfile('workers', {}, { configz, kubeletVersion: '1.34', node })).toBe(0);
  expect(stdout!.mock.calls.join()).toContain('maxPods: 60');
  expect(stdout!.mock.calls.join()).not.toContain('nodeSelector');
  expect(stderr!.mock.calls.join()).toContain('Add one, since plan and apply need it');
});
