// Whether the kubelet or the runtime reads a file as it starts, so that a change to it has to restart that service.
import { HOME, KUBELET_DROP_IN, KUBELET_UNIT, OWN_FOLDER } from '../../ensure/host-layout.ts';
import type { EffectiveConfig } from '../../kubelet/layers.ts';
import { getAt, own } from '../../values/json.ts';
import type { HostFacts, ServiceInputs } from '../facts.ts';
import type { FileEdit } from '../files/file-edits.ts';
import { shapesUnit } from './unit-paths.ts';

/** The places that the common images use. They stand in for what only the node itself can tell. */
const USUAL_INPUTS: Readonly<Record<string, readonly string[]>> = {
  [KUBELET_UNIT]: [
    '/etc/default/kubelet',
    '/etc/sysconfig/kubelet',
    '/etc/eks/kubelet/environment',
    '/etc/eks/image-credential-provider/*',
    '/etc/kubernetes/kubelet.conf',
    '/etc/kubernetes/kubelet.conf.d/**.conf',
    '/etc/kubernetes/kubelet/config.json',
    '/etc/kubernetes/kubelet/config.json.d/**.conf',
    '/var/lib/kubelet/config.yaml',
    '/var/lib/kubelet/kubeadm-flags.env',
    '**/bin/kubelet',
  ],
  'containerd.service': ['/etc/containerd/config.toml', '/etc/containerd/conf.d/*.toml', '**/bin/containerd'],
  'crio.service': [
    '/etc/crio/crio.conf',
    '/etc/crio/crio.conf.d/**',
    '/etc/containers/storage.conf',
    '/etc/containers/registries.conf',
    '/etc/default/crio',
    '/etc/sysconfig/crio',
    '**/bin/crio',
  ],
  'docker.service': ['/etc/docker/daemon.json', '**/bin/dockerd'],
  'cri-docker.service': ['**/bin/cri-dockerd'],
};

/** Each flag that names what the kubelet reads as it starts, and what it reads under that path if it is a folder. */
const PATH_FLAGS: Readonly<Record<string, readonly string[]>> = {
  config: [],
  'config-dir': ['**.conf'],
  kubeconfig: [],
  'cloud-config': [],
  'image-credential-provider-config': ['*'],
  'image-credential-provider-bin-dir': ['*'],
};
const PATH_FIELDS = [['tlsCertFile'], ['tlsPrivateKeyFile'], ['authentication', 'x509', 'clientCAFile']];

export function usualInputsOf(unit: string): readonly string[] {
  return own(USUAL_INPUTS, unit) ?? [];
}

/** The edited paths, without nodetailor's own, whose effects are worked out from their content. */
export function othersPaths(files: readonly Pick<FileEdit, 'path' | 'isShared'>[]): string[] {
  const isOurs = (path: string): boolean =>
    path === KUBELET_DROP_IN || path.startsWith(`${HOME}/`) || path.startsWith(`${OWN_FOLDER}/`);
  return files.filter(({ path, isShared }) => !isShared && !isOurs(path)).map(({ path }) => path);
}

/** Those of the paths that the unit reads. `more` are further patterns. */
export function readBy(unit: string, paths: readonly string[], host: HostFacts, more: string[] = []): string[] {
  if (paths.length === 0) return [];
  const { services } = host;
  const predicted: ServiceInputs = { names: [unit], patterns: [...usualInputsOf(unit)] };
  const inputs = services ? services.inputsOf(unit) : predicted;
  if (!inputs) return [];
  const spellings = (path: string): string[] => [path, (path.startsWith('/') && host.canonical?.(path)) || path];
  const patterns = [...new Set([...inputs.patterns, ...more].flatMap(spellings))];
  const isRead = (path: string): boolean =>
    inputs.names.some((name) => shapesUnit(path, name)) || patterns.some((pattern) => matches(pattern, path));
  return paths.filter((path) => spellings(path).some(isRead));
}

export function readByKubelet(paths: readonly string[], host: HostFacts, running: EffectiveConfig): string[] {
  const { base, sources, supervisor } = host.kubelet;
  if (supervisor) return [];
  const named = [...base.flags, ...host.kubelet.running.flags].flatMap(({ name, text = '' }) => {
    const inside = own(PATH_FLAGS, name);
    const path = text.replace(/\/+$/, '');
    return inside ? [path, ...inside.map((pattern) => `${path}/${pattern}`)] : [];
  });
  const fields = PATH_FIELDS.map((field) => getAt(running.config, field)).filter((path) => typeof path === 'string');
  const patterns = [...sources, ...named, ...fields].filter((path) => path.startsWith('/'));
  return readBy(KUBELET_UNIT, paths, host, patterns);
}

const WILDCARDS: Readonly<Record<string, string>> = { '**': '.*', '*': '[^/]*', '?': '[^/]' };

export function matches(pattern: string, path: string): boolean {
  if (pattern === path) return true;
  const source = pattern.replace(/\*\*|\[\^?[\w-]+\]|[^\w/]/g, (mark) => {
    // A class is taken for any one character: a restart too many is the safe mistake.
    if (mark.length > 2) return '[^/]';
    return own(WILDCARDS, mark) ?? `\\${mark}`;
  });
  return new RegExp(`^${source}$`).test(path);
}
