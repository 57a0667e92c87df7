// Every format that nodetailor reads. The first reader that recognises an input reads it.
import type { Located } from '../formats/located.ts';
import { getAt, textIn } from '../values/json.ts';
import { readAksKubeletConfig, readAksOsConfig } from './aks/aks.ts';
import { readBottlerocketFile } from './bottlerocket/bottlerocket.ts';
import { readCloudConfigFile } from './user-data/cloud-config-file.ts';
import { KEEP_EARLIER_PARTS } from './user-data/cloud-config-own.ts';
import { readClusterApi, readClusterApiReferrer } from './cluster-api/cluster-api.ts';
import { readClusterApiPatch } from './cluster-api/cluster-api-patch.ts';
import { configzReader } from './node-files/configz.ts';
import { containerdTomlReader } from './node-files/containerd-toml.ts';
import { readCredentialProviders } from './node-files/credential-provider.ts';
import {
  isAksKubeletConfig,
  isAksOsConfig,
  isGkeContainerdConfig,
  isGkeSystemConfig,
  isK3sConfig,
  isK3sRegistries,
  isTalos,
} from './distro-signs.ts';
import { readClusterConfig } from './eks/eksctl.ts';
import { readGkeContainerdConfig } from './gke/gke-containerd.ts';
import { readGkeSystemConfig } from './gke/gke.ts';
import { hostsTomlReader } from './node-files/hosts-toml.ts';
import { readIgnition, readMachineConfig } from './user-data/ignition.ts';
import { readK3sRegistries } from './k3s/k3s-registries.ts';
import { readK3sConfig } from './k3s/k3s.ts';
import { readNodePool } from './eks/karpenter-node-pool.ts';
import { readNodeClass } from './eks/karpenter.ts';
import { readKind } from './kubeadm/kind.ts';
import { readKops } from './kops/kops.ts';
import { kubeadmConfigMapReader, kubeadmReader, readKubeadmsKubelet } from './kubeadm/kubeadm.ts';
import { kubeletConfigReader } from './node-files/kubelet-config.ts';
import { kubeletFlagsReader } from './node-files/kubelet-flags.ts';
import { kubermaticReader } from './kubermatic.ts';
import { lscpuReader } from './node-files/lscpu.ts';
import { nodeProfileReader } from './node-profile.ts';
import { readNodeConfig } from './eks/nodeadm.ts';
import { openShiftClusterReader } from './openshift/openshift-cluster.ts';
import { readOpenShiftKubeletConfig } from './openshift/openshift-kubelet-config.ts';
import { performanceProfileReader } from './openshift/performance-profile.ts';
import type { DocumentReader, FileReader } from './reader.ts';
import { systemdUnitReader } from './node-files/systemd-unit.ts';
import { readTalos } from './talos/talos.ts';
import { isBottlerocketToml, isMime, mayBeBase64UserData } from './user-data/user-data-marks.ts';
import { isBase64UserData, readUserDataFile } from './user-data/user-data.ts';

interface Format {
  /** As in docs/formats.md. A format may have several rows. */
  name: string;
}

function isKubeadms({ value }: Located): boolean {
  const apiVersion = getAt(value, ['apiVersion']);
  return typeof apiVersion === 'string' && apiVersion.startsWith('kubeadm.k8s.io/');
}

/** A file that none of these recognises is read as YAML. */
export const FILE_READERS: readonly (Format & FileReader)[] = [
  {
    name: 'EC2 user data',
    recognise: (line, source) => isMime(line, source.text) || (mayBeBase64UserData(line) && isBase64UserData(source)),
    read: readUserDataFile,
  },
  {
    name: 'Rendered cloud-config',
    recognise: (_, { text }) => text.startsWith('#cloud-config') && text.includes(KEEP_EARLIER_PARTS),
    read: readCloudConfigFile,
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
  {
    name: 'kubeadm',
    recognise: ({ kind, siblings }) => kind === 'KubeletConfiguration' && siblings.some(isKubeadms),
    read: readKubeadmsKubelet,
  },
  {
    name: 'Cluster API',
    recognise: ({ group, kind }) =>
      group.endsWith('.cluster.x-k8s.io') && /^Kubeadm(Config|ControlPlane)(Template)?$/.test(kind),
    read: readClusterApi,
  },
  { name: 'Cluster API', recognise: ({ group }) => group === 'cluster.x-k8s.io', read: readClusterApiReferrer },
  {
    name: 'Cluster API',
    recognise: ({ value }) => value.op === 'test' && value.path === '/kind' && value.value === 'KubeadmConfigTemplate',
    read: readClusterApiPatch,
  },
  { name: 'kind', recognise: ({ group, kind }) => group === 'kind.x-k8s.io' && kind === 'Cluster', read: readKind },
  {
    name: 'kOps',
    recognise: ({ group, kind }) =>
      ['kops.k8s.io', 'kops'].includes(group) && ['Cluster', 'InstanceGroup'].includes(kind),
    read: readKops,
  },
  {
    name: 'OpenShift KubeletConfig',
    recognise: ({ group, kind }) => group === 'machineconfiguration.openshift.io' && kind === 'KubeletConfig',
    read: readOpenShiftKubeletConfig,
  },
  {
    name: 'Rendered MachineConfig',
    recognise: ({ kind, value }) =>
      kind === 'MachineConfig' && /^50-(nodetailor|performance)-/.test(textIn(value, ['metadata', 'name'])),
    read: readMachineConfig,
  },
  {
    name: 'Ignition',
    recognise: ({ value }) => textIn(value, ['ignition', 'version']).startsWith('3.'),
    read: readIgnition,
  },
  { name: 'nodeadm', recognise: ({ group }) => group === 'node.eks.aws', read: readNodeConfig },
  {
    name: 'Karpenter',
    recognise: ({ group, kind }) => group === 'karpenter.k8s.aws' && kind === 'EC2NodeClass',
    read: readNodeClass,
  },
  { name: 'Karpenter', recognise: ({ group }) => group === 'karpenter.sh', read: readNodePool },
  {
    name: 'eksctl',
    recognise: ({ group, kind }) => group === 'eksctl.io' && kind === 'ClusterConfig',
    read: readClusterConfig,
  },
  { name: 'Kubermatic Machine', ...kubermaticReader },
  { name: 'kubeadm', ...kubeadmConfigMapReader },
  { name: 'k3s and RKE2', recognise: ({ value, file }) => isK3sConfig(value, file), read: readK3sConfig },
  { name: 'k3s and RKE2', recognise: ({ value, file }) => isK3sRegistries(value, file), read: readK3sRegistries },
  { name: 'Talos', recognise: ({ value }) => isTalos(value), read: readTalos },
  { name: 'GKE', recognise: ({ value, file }) => isGkeSystemConfig(value, file), read: readGkeSystemConfig },
  { name: 'GKE', recognise: ({ value }) => isGkeContainerdConfig(value), read: readGkeContainerdConfig },
  { name: 'AKS', recognise: ({ value, file }) => isAksKubeletConfig(value, file), read: readAksKubeletConfig },
  { name: 'AKS', recognise: ({ value, file }) => isAksOsConfig(value, file), read: readAksOsConfig },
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
