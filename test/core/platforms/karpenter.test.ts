// Karpenter's EC2NodeClass.
import { expect, it } from 'vitest';
import { writeYaml } from '../../../src/core/formats/yaml-write.ts';
import type { JsonObject } from '../../../src/core/values/json.ts';
import { findings, kubeletNodeConfig, mime, type Case } from '../../support/aws-cases.ts';

function nodeClass(alias: string, kubelet: JsonObject, userData = ''): string {
  const spec = { amiSelectorTerms: [{ alias: `${alias}@latest` }], kubelet, userData };
  return writeYaml({ apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata: { name: 'a' }, spec });
}
const al2023 = (kubelet: JsonObject, userData?: string): string => nodeClass('al2023', kubelet, userData);
const bottlerocket = (kubelet: JsonObject, lines: string): string =>
  nodeClass('bottlerocket', kubelet, `[settings.kubernetes]\n${lines}\n`);

it.each<Case>([
  [
    'valid fields',
    al2023({ maxPods: 80, kubeReserved: { cpu: '200m' }, evictionHard: { 'memory.available': '5%' } }),
    [],
  ],
  ['a number for a reservation', al2023({ kubeReserved: { cpu: 1 } }), ['error wrong-type | cpu: 1']],
  [
    'a signal that the CRD lacks',
    al2023({ evictionHard: { 'containerfs.available': '1Gi' } }),
    ['error platform-refuses | containerfs.available: 1Gi'],
  ],
  [
    'a grace period with no threshold',
    al2023({ evictionSoftGracePeriod: { 'memory.available': '1m' } }),
    ['error missing-setting | memory.available: 1m'],
  ],
  [
    'a field that only a newer Karpenter has',
    al2023({ registryBurst: 20 }),
    ['warning platform-refuses | registryBurst: 20'],
  ],
  ['a misspelt field', al2023({ maxPod: 20 }), ['error unknown-field | maxPod: 20']],
  [
    'a fault in MIME',
    al2023({}, mime(kubeletNodeConfig({ registryBurst: -1 }))),
    ['error invalid-value | registryBurst: -1'],
  ],
  ['a pod limit in userData', al2023({}, kubeletNodeConfig({ maxPods: 9 })), ['error platform-overrides | maxPods: 9']],
  ['the same pod limit in both', al2023({ maxPods: 90 }, kubeletNodeConfig({ maxPods: 90 })), []],
  [
    'a value that spec.kubelet covers',
    al2023({ cpuCFSQuota: true }, kubeletNodeConfig({ cpuCFSQuota: false })),
    ['error platform-overrides | cpuCFSQuota: false'],
  ],
  [
    'a reservation that Karpenter cannot see',
    al2023({}, kubeletNodeConfig({ systemReserved: { memory: '1Gi' } })),
    ['warning missing-setting | memory: 1Gi'],
  ],
  ['a placeholder', al2023({ maxPods: '${PODS}', evictionHard: { 'memory.available': '${FREE}' } }), []],
  ['a placeholder in TOML', bottlerocket({}, 'kube-api-qps = $QPS'), []],
  ['a script', al2023({}, '#!/bin/bash\necho hello\n'), []],
  ['a bare cloud-config', al2023({}, '#cloud-config\nruncmd: [ls]\n'), ['error platform-refuses | #cloud-config']],
  [
    'TOML on AL2023',
    al2023({}, '[settings.kubernetes]\nmax-pods = 1\n'),
    ['error platform-refuses | [settings.kubernetes]'],
  ],
  [
    'a NodeConfig on AL2',
    nodeClass('al2', {}, mime(kubeletNodeConfig({}))),
    ['error platform-refuses | MIME-Version: 1.0'],
  ],
  ['MIME on Bottlerocket', nodeClass('bottlerocket', {}, mime()), ['error platform-refuses | MIME-Version: 1.0']],
  ['valid TOML', bottlerocket({ maxPods: 50 }, 'kube-api-qps = 30'), []],
  ['a fault in TOML', bottlerocket({}, 'kube-api-qps = "30"'), ['error wrong-type | kube-api-qps = "30"']],
  [
    'a setting that is dropped',
    bottlerocket({}, 'reserved-cpus = "0"'),
    ['warning platform-overrides | reserved-cpus = "0"'],
  ],
  [
    'a map that is replaced whole',
    bottlerocket({ kubeReserved: { cpu: '1' } }, 'kube-reserved.memory = "1Gi"'),
    ['error platform-overrides | kube-reserved.memory = "1Gi"'],
  ],
  [
    'taints in TOML',
    bottlerocket({}, 'node-taints.a = ["b:NoSchedule"]'),
    ['error platform-overrides | node-taints.a = ["b:NoSchedule"]'],
  ],
  ['a pod limit for a custom image', nodeClass('custom', { maxPods: 8 }, kubeletNodeConfig({ maxPods: 90 })), []],
])('%s', (_name, text, expected) => {
  expect(findings(text)).toEqual(expected);
});
