// eksctl's ClusterConfig.
import { expect, it } from 'vitest';
import { writeYaml } from '../../../src/core/formats/yaml-write.ts';
import type { JsonObject } from '../../../src/core/values/json.ts';
import { findings, kubeletNodeConfig, report, type Case } from '../../support/aws-cases.ts';

function cluster(group: JsonObject, list = 'nodeGroups', version = '1.33'): string {
  const groups = [{ name: 'plain' }, { name: 'tried', ...group }];
  return writeYaml({ apiVersion: 'eksctl.io/v1alpha5', kind: 'ClusterConfig', metadata: { version }, [list]: groups });
}
const bottlerocket = (kubernetes: JsonObject): string =>
  cluster({ amiFamily: 'Bottlerocket', bottlerocket: { settings: { motd: 'hello', kubernetes } } });
const SCRIPT = { overrideBootstrapCommand: '#!/bin/bash\n/etc/eks/bootstrap.sh a\n' };

it.each<Case>([
  ['labels and a map of taints', cluster({ labels: { a: true }, taints: { a: 'b:NoSchedule', c: 'NoExecute' } }), []],
  ['a list of taints', cluster({ taints: [{ key: 'a', effect: 'NoSchedule' }] }), []],
  ['a wrong effect', cluster({ taints: [{ key: 'a', effect: 'Never' }] }), ['error invalid-flag | effect: Never']],
  [
    'a label that a kubelet may not set',
    cluster({ labels: { a: 'b', 'node-role.kubernetes.io/c': 'd', z: 'f' } }),
    ['error invalid-value | node-role.kubernetes.io/c: d'],
  ],
  [
    'a forbidden field',
    cluster({ kubeletExtraConfig: { clusterDomain: 'a' } }),
    ['error platform-refuses | clusterDomain: a'],
  ],
  ['a misspelt field of the group', cluster({ maxPodPerNode: 5 }), ['error platform-refuses | maxPodPerNode: 5']],
  [
    'kubeletExtraConfig in a managed group',
    cluster({ kubeletExtraConfig: { maxPods: 5 } }, 'managedNodeGroups'),
    ['error platform-refuses | kubeletExtraConfig:'],
  ],
  [
    'a pod limit that the group covers',
    cluster({ maxPodsPerNode: 50, kubeletExtraConfig: { maxPods: 60 } }),
    ['error platform-overrides | maxPods: 60'],
  ],
  [
    'a fault in a NodeConfig',
    cluster({ overrideBootstrapCommand: kubeletNodeConfig({ maxPod: 5 }) }, 'managedNodeGroups'),
    ['error unknown-field | maxPod: 5'],
  ],
  ['a script on AL2023', cluster(SCRIPT), ['error platform-refuses | overrideBootstrapCommand: |']],
  ['a script where the default may be AL2', cluster(SCRIPT, 'nodeGroups', '1.31'), []],
  ['valid settings of Bottlerocket', bottlerocket({ 'registry-qps': 20 }), []],
  ['a fault in them', bottlerocket({ 'registry-qps': -1 }), ['error invalid-value | registry-qps: -1']],
  ['a setting that belongs to the group', bottlerocket({ 'max-pods': 20 }), ['error platform-refuses | max-pods: 20']],
])('%s', (_name, text, expected) => {
  expect(findings(text)).toEqual(expected);
});

it('takes the version from the document, also as a number', () => {
  const text = cluster({}, 'nodeGroups', '1.30').replace('"1.30"', '1.30');
  expect(report(text).versions).toEqual([30]);
});
