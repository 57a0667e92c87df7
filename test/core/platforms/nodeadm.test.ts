// nodeadm's NodeConfig, alone.
import { expect, it } from 'vitest';
import { findings, kubeletNodeConfig, nodeConfig, report, type Case } from '../../support/aws-cases.ts';

const flags = (...list: string[]): string => nodeConfig({ kubelet: { flags: list } });
const containerd = (config: string): string => nodeConfig({ containerd: { config } });
const CRI = 'plugins."io.containerd.grpc.v1.cri"';

it.each<Case>([
  [
    'one hard threshold, which merges with the others',
    kubeletNodeConfig({ evictionHard: { 'memory.available': '1Gi' } }),
    [],
  ],
  ['static CPUs over the reservation of nodeadm', kubeletNodeConfig({ cpuManagerPolicy: 'static' }), []],
  ['a limit on the parallel pulls of nodeadm', kubeletNodeConfig({ maxParallelImagePulls: 4 }), []],
  ['a misspelt field', kubeletNodeConfig({ maxPod: 5 }), ['error unknown-field | maxPod: 5']],
  [
    'reserved CPUs beside the cgroups of nodeadm',
    kubeletNodeConfig({ reservedSystemCPUs: '0-1', kubeReservedCgroup: '' }),
    ['error conflicting-settings | reservedSystemCPUs: "0-1"'],
  ],
  [
    'reserved CPUs with both cgroups emptied',
    kubeletNodeConfig({ reservedSystemCPUs: '0-1', kubeReservedCgroup: '', systemReservedCgroup: '' }),
    [],
  ],
  ['a field outside config', nodeConfig({ kubelet: { maxPods: 5 } }), ['error unknown-field | maxPods: 5']],
  ['a misspelt section', nodeConfig({ kublet: {} }), ['error unknown-field | kublet: {}']],
  ['a section of a later release', nodeConfig({ proxy: {} }), ['warning unknown-field | proxy: {}']],
  ['flags as a map', nodeConfig({ kubelet: { flags: { v: '2' } } }), ['error wrong-type | flags:']],
  ['quoted and joined flags', flags('--node-labels="a=b,c=d" --v 2'), []],
  [
    'a label that a kubelet may not set',
    flags('--v=2', '--node-labels=node-role.kubernetes.io/a=b'),
    ['error invalid-value | - --node-labels=node-role.kubernetes.io/a=b'],
  ],
  [
    'placeholders',
    nodeConfig({ kubelet: { config: { maxPods: '${PODS}' }, flags: ['--node-labels={{ .labels }}'] } }),
    [],
  ],
  ['TOML without a version', containerd(`[${CRI}.containerd]\ndiscard_unpacked_layers = false\n`), []],
  ['TOML of version 3', containerd('[plugins."io.containerd.cri.v1.images"]\nmax_concurrent_downloads = 8\n'), []],
  ['broken TOML', containerd('[grpc]\naddress = /run/a\n'), ['error syntax | address = /run/a']],
  [
    'mirrors beside the config_path of nodeadm',
    containerd(`[${CRI}.registry.mirrors."docker.io"]\nendpoint = ["https://m.example.com"]\n`),
    [`error conflicting-settings | [${CRI}.registry.mirrors."docker.io"]`],
  ],
  [
    'a second document',
    `${flags('--v=2')}---\n${flags('--v=3')}`,
    ['warning extra-document | apiVersion: node.eks.aws/v1alpha1'],
  ],
  ['another API version', flags('--v=2').replace('v1alpha1', 'v1'), ['error wrong-kind | apiVersion: node.eks.aws/v1']],
])('%s', (_name, text, expected) => {
  expect(findings(text)).toEqual(expected);
});

it('says how to reserve CPUs', () => {
  const [fault] = report(kubeletNodeConfig({ reservedSystemCPUs: '0' })).diagnostics;
  expect(fault?.fix).toContain('kubeReservedCgroup: ""');
});
