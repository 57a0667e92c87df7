// Node settings that stand where their platform does not read them.
import { expect, it } from 'vitest';
import { findings, report, type Case } from '../../support/aws-cases.ts';

const headed = (apiVersion: string, kind: string) => (body: string) =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\n${body}\n`;
const nodeClass = headed('karpenter.k8s.aws/v1', 'EC2NodeClass');
const eksctl = headed('eksctl.io/v1alpha5', 'ClusterConfig');
const kubeadm = (kind: string, body: string): string => headed('kubeadm.k8s.io/v1beta4', kind)(body);
const template = headed('bootstrap.cluster.x-k8s.io/v1beta1', 'KubeadmConfigTemplate');
const kind = headed('kind.x-k8s.io/v1alpha4', 'Cluster');
const kops = headed('kops.k8s.io/v1alpha2', 'Cluster');
const openShift = headed('machineconfiguration.openshift.io/v1', 'KubeletConfig');
const NODE_POOL = 'spec:\n  template:\n    spec:\n      kubelet: {maxPods: 9}';

it.each<[name: string, text: string, line: string]>([
  ['Karpenter: not indented', nodeClass('spec:\n  kubelet:\n  maxPods: 9'), 'maxPods: 9'],
  ['Karpenter: outside spec', nodeClass('spec: {}\nkubelet: {}'), 'kubelet: {}'],
  ['Karpenter: an old name', nodeClass('spec:\n  kubeletConfiguration: {}'), 'kubeletConfiguration: {}'],
  ['Karpenter: the wrong case', nodeClass('spec:\n  userdata: x'), 'userdata: x'],
  ['eksctl: a misspelt list', eksctl('nodeGroups: [{name: a}]\nmanagedNodeGroup: []'), 'managedNodeGroup: []'],
  ["eksctl: the kubelet's name", eksctl('nodeGroups:\n- name: a\n  maxPods: 9'), 'maxPods: 9'],
  ['eksctl: a list in lower case', eksctl('nodegroups:\n- kubeletExtraConfig:\n    maxPod: 9'), 'maxPod: 9'],
  ['kubeadm: in the cluster', kubeadm('ClusterConfiguration', 'maxPods: 9'), 'maxPods: 9'],
  ['Cluster API: no template', template('spec:\n  joinConfiguration: {}'), 'joinConfiguration: {}'],
  ['kind: on a node', kind('nodes:\n- role: control-plane\n  kubeletExtraArgs: {}'), 'kubeletExtraArgs: {}'],
  ['kOps: another name', kops('spec:\n  kubeletConfig: {}'), 'kubeletConfig: {}'],
  [
    'OpenShift: outside spec',
    openShift('spec: {machineConfigPoolSelector: {}}\nkubeletConfig: {}'),
    'kubeletConfig: {}',
  ],
])('%s', (_, text, line) => {
  expect(findings(text)).toEqual([`error unknown-field | ${line}`]);
});

it.each<Case>([
  [
    "kOps's own fields",
    kops('spec: {authorization: {rbac: {}}, podCIDR: 10.0.0.0/8, containerRuntime: containerd}'),
    [],
  ],
  ["kubeadm's own fields", kubeadm('ClusterConfiguration', 'featureGates: {}\nimageRepository: a.example'), []],
  ['a misspelt kind', kubeadm('InitConfigration', ''), ['error wrong-kind | kind: InitConfigration']],
  [
    'dashes in kubeletExtraArgs',
    kubeadm('InitConfiguration', 'nodeRegistration:\n  kubeletExtraArgs:\n  - {name: --v, value: "2"}'),
    ['error invalid-flag | - {name: --v, value: "2"}'],
  ],
  [
    "eksctl's name for a family",
    nodeClass('spec:\n  amiFamily: AmazonLinux2'),
    ['error invalid-value | amiFamily: AmazonLinux2'],
  ],
  ['a family for Windows', nodeClass('spec: {amiFamily: Windows2025}'), []],
  [
    'bootstrap.sh on AL2023',
    nodeClass('spec:\n  amiFamily: AL2023\n  userData: |\n    #!/bin/sh\n    /etc/eks/bootstrap.sh a'),
    ['error ignored-value | /etc/eks/bootstrap.sh a'],
  ],
])('%s', (_, text, expected) => {
  expect(findings(text)).toEqual(expected);
});

it("refuses a NodePool's kubelet settings from v1, and lists older ones as skipped", () => {
  expect(findings(headed('karpenter.sh/v1', 'NodePool')(NODE_POOL))).toContain(
    'error platform-refuses | kubelet: {maxPods: 9}',
  );
  expect(report(headed('karpenter.sh/v1beta1', 'NodePool')(NODE_POOL)).skipped).toMatchObject([{ line: 6 }]);
});

it("takes the version from kubeadm's release label", () => {
  const text = kubeadm('ClusterConfiguration', 'kubernetesVersion: stable-1.30');
  expect(report(text).diagnostics).toMatchObject([{ code: 'wrong-kind', line: 1 }]);
});
