// Every format that nodetailor reads. The first reader that recognises an input reads it.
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

/** A file that none of these recognises is read as YAML. */
export const FILE_READERS: readonly FileReader[] = [
  hostsTomlReader,
  containerdTomlReader,
  lscpuReader,
  kubeletFlagsReader,
  systemdUnitReader,
];

export const DOCUMENT_READERS: readonly DocumentReader[] = [
  nodeProfileReader,
  performanceProfileReader,
  openShiftClusterReader,
  kubeadmReader,
  kubermaticReader,
  kubeadmConfigMapReader,
  configzReader,
  // Last, since it also takes a document that has no kind.
  kubeletConfigReader,
];
