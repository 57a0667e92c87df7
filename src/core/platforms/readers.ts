// Every format that nodetailor reads. The first reader that recognises an input reads it.
import { API_GROUP } from '../k8s/kinds.ts';
import { configzReader } from './configz.ts';
import { containerdTomlReader } from './containerd-toml.ts';
import { hostsTomlReader } from './hosts-toml.ts';
import { kubeadmConfigMapReader, kubeadmReader } from './kubeadm.ts';
import { kubeletConfigReader } from './kubelet-config.ts';
import { kubeletFlagsReader } from './kubelet-flags.ts';
import { kubermaticReader } from './kubermatic.ts';
import { lscpuReader } from './lscpu.ts';
import { nodeProfileReader } from './node-profile.ts';
import { openShiftClusterReader } from './openshift-cluster.ts';
import { performanceProfileReader } from './performance-profile.ts';
import type { DocumentReader, FileReader } from './reader.ts';
import { systemdUnitReader } from './systemd-unit.ts';

export interface Format {
  /** As in docs/formats.md. A format may have several rows. */
  name: string;
  /** Every file of this format holds one of these, or has a name that `fileName` matches. */
  markers: readonly string[];
  fileName?: RegExp;
}

/** A file that none of these recognises is read as YAML. */
export const FILE_READERS: readonly (Format & FileReader)[] = [
  { name: 'Kubelet unit', markers: ['[Service]', '[Unit]'], ...systemdUnitReader },
  { name: 'containerd hosts.toml', markers: ['[host.'], fileName: /(^|[\\/])hosts\.toml$/, ...hostsTomlReader },
  {
    name: 'containerd config.toml',
    markers: ['io.containerd.', 'plugins.cri', 'disabled_plugins', 'required_plugins', 'proxy_plugins'],
    fileName: /(^|[\\/])containerd[\\/].*\.toml$/,
    ...containerdTomlReader,
  },
  { name: 'lscpu output', markers: ['# CPU,'], ...lscpuReader },
  { name: 'Kubelet flags', markers: ['KUBELET'], fileName: /kube(let|adm)[^\\/]*$/, ...kubeletFlagsReader },
];

export const DOCUMENT_READERS: readonly (Format & DocumentReader)[] = [
  { name: 'NodeProfile', markers: [API_GROUP, 'NodeProfile'], ...nodeProfileReader },
  {
    name: 'PerformanceProfile',
    markers: ['performance.openshift.io', 'PerformanceProfile'],
    ...performanceProfileReader,
  },
  { name: 'PerformanceProfile', markers: [], ...openShiftClusterReader },
  { name: 'kubeadm', markers: ['kubeadm.k8s.io'], ...kubeadmReader },
  { name: 'Kubermatic Machine', markers: ['cluster.k8s.io', 'kubermatic'], ...kubermaticReader },
  { name: 'kubeadm', markers: [], ...kubeadmConfigMapReader },
  { name: 'configz', markers: ['kubeletconfig'], ...configzReader },
  // Last, since it also takes a document that has no kind.
  { name: 'KubeletConfiguration', markers: ['KubeletConfiguration', 'kubelet.config.k8s.io'], ...kubeletConfigReader },
];

export const FORMATS: readonly Format[] = [...FILE_READERS, ...DOCUMENT_READERS];

const MARKER = new RegExp(
  FORMATS.flatMap(({ markers }) => markers.map((marker) => marker.replace(/[^\w ]/g, '\\$&'))).join('|'),
);

/** False for a file that a walk may pass over without parsing it. */
export function mayHoldInput(file: string, text: string): boolean {
  return MARKER.test(text) || FORMATS.some(({ fileName }) => fileName?.test(file));
}
