import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';

export const LOCAL_PROVIDER = readFileSync('examples/gardener-local.yaml', 'utf8');
export const KUBELET_FILE = '/var/lib/kubelet/config/kubelet';
export const SHOOT = 'shoot--local--local';
export const KUBELET_TEXT = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 110\n';

export function providerWith(profile: object, spec: object = {}) {
  return {
    apiVersion: 'nodetailor.dev/v1alpha1',
    kind: 'GardenerProvider',
    metadata: { name: 'local' },
    spec: { ...spec, profile },
  } as const;
}

export function inline(path: string, data: string, encoding = '') {
  return { path, permissions: 420, content: { inline: { encoding, data } } };
}

export function systemConfig(spec: object = {}): any {
  return {
    apiVersion: 'extensions.gardener.cloud/v1alpha1',
    kind: 'OperatingSystemConfig',
    metadata: { name: 'pool-a', namespace: SHOOT, labels: { 'worker.gardener.cloud/pool': 'a' } },
    spec: { type: 'local', purpose: 'reconcile', files: [inline(KUBELET_FILE, KUBELET_TEXT)], ...spec },
  };
}

export function cluster(version: string, workers: object[] = []) {
  const shoot = { spec: { kubernetes: { version }, provider: { workers } } };
  const spec = { cloudProfile: {}, seed: {}, shoot };
  return { apiVersion: 'extensions.gardener.cloud/v1alpha1', kind: 'Cluster', metadata: { name: SHOOT }, spec };
}

export function textOf(object: any, path: string): string {
  const { encoding, data } = object.spec.files.find((file: any) => file.path === path).content.inline;
  return encoding === 'b64' ? Buffer.from(data, 'base64').toString() : data;
}

/** With the kubelet's file parsed, so that the order of its keys does not count. */
export function comparable(object: any) {
  const copy = structuredClone(object);
  const file = copy.spec?.files?.find(({ path }: any) => path === KUBELET_FILE);
  if (file) file.content.inline.data = parse(textOf(object, KUBELET_FILE));
  return copy;
}

export const POOL_KUBELET = {
  cgroupDriver: 'systemd',
  cpuManagerPolicy: 'none',
  maxPods: 110,
  kubeReserved: { cpu: '80m', memory: '1Gi' },
  evictionHard: { 'memory.available': '100Mi' },
};
export const IN_PLACE = { inPlaceUpdates: { kubelet: '1.34.1', operatingSystemVersion: '1.0' } };
let writes = 0;

/** In the shape that today's gardenlet writes afresh on each reconciliation. */
export function poolConfig(kubelet: object = {}, spec: object = {}, registries?: object[]): any {
  const text = stringify({ ...parse(KUBELET_TEXT), ...POOL_KUBELET, ...kubelet });
  const containerd = { sandboxImage: 'example.com/pause:1', ...(registries && { registries }) };
  const config = systemConfig({
    files: [inline(KUBELET_FILE, Buffer.from(text).toString('base64'), 'b64')],
    criConfig: { name: 'containerd', cgroupDriver: 'systemd', containerd },
    ...spec,
  });
  config.metadata.annotations = { 'gardener.cloud/timestamp': String(++writes) };
  return config;
}

/** `target` is that of a self-hosted shoot, whose pod has no kubeconfig. */
export function machineManager(namespace = SHOOT, target?: string): any {
  const name = 'machine-controller-manager';
  const command = [`./${name}`, `--target-kubeconfig=${target ?? '/kubeconfig'}`];
  const volumes = target === undefined ? [{ name: 'kubeconfig', emptyDir: {} }] : [];
  const labels = { role: name };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name, image: 'example.com/mcm:1', command }], volumes },
  };
  const spec = { replicas: 0, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace }, spec };
}
