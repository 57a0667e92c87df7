// Every format that nodetailor reads. The first reader that recognises an input reads it.
import { readBottlerocketFile } from './bottlerocket.ts';
import { readClusterConfig } from './eksctl.ts';
import { readNodeClass } from './karpenter.ts';
import { readNodeConfig } from './nodeadm.ts';
import { isBottlerocketToml, isMime, mayBeBase64UserData } from './user-data-marks.ts';
import { isBase64UserData, readUserDataFile } from './user-data.ts';
import { readCredentialProviders } from './credential-provider.ts';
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

interface Format {
  /** As in docs/formats.md. A format may have several rows. */
  name: string;
}

/** A file that none of these recognises is read as YAML. */
export const FILE_READERS: readonly (Format & FileReader)[] = [
  {
    name: 'EC2 user data',
    recognise: (line, source) => isMime(line, source.text) || (mayBeBase64UserData(line) && isBase64UserData(source)),
    read: readUserDataFile,
  },
  { name: 'Bottlerocket', recognise: (line, { text }) => isBottlerocketToml(line, text), read: readBottlerocketFile },
  { name: 'Kubelet unit', ...systemdUnitReader },
  { name: 'containerd hosts.toml', ...hostsTomlReader },
  { name: 'containerd config.toml', ...containerdTomlReader },
  { name: 'lscpu output', ...lscpuReader },
  { name: 'Kubelet flags', ...kubeletFlagsReader },
];

export const DOCUMENT_READERS: readonly (Format & DocumentReader)[] = [
  { name: 'NodeProfile', ...nodeProfileReader },
  { name: 'PerformanceProfile', ...performanceProfileReader },
  { name: 'PerformanceProfile', ...openShiftClusterReader },
  { name: 'kubeadm', ...kubeadmReader },
  { name: 'nodeadm', recognise: ({ group }) => group === 'node.eks.aws', read: readNodeConfig },
  {
    name: 'Karpenter',
    recognise: ({ group, kind }) => group === 'karpenter.k8s.aws' && kind === 'EC2NodeClass',
    read: readNodeClass,
  },
  {
    name: 'eksctl',
    recognise: ({ group, kind }) => group === 'eksctl.io' && kind === 'ClusterConfig',
    read: readClusterConfig,
  },
  { name: 'Kubermatic Machine', ...kubermaticReader },
  { name: 'kubeadm', ...kubeadmConfigMapReader },
  { name: 'configz', ...configzReader },
  {
    name: 'CredentialProviderConfig',
    recognise: ({ group, kind }) =>
      kind === 'CredentialProviderConfig' ||
      (group === 'kubelet.config.k8s.io' && kind.startsWith('CredentialProviderC')),
    read: readCredentialProviders,
  },
  // Last, since it also takes a document that has no kind.
  { name: 'KubeletConfiguration', ...kubeletConfigReader },
];
