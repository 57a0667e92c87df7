// Karpenter's NodePool and Provisioner, which held the kubelet's settings before Karpenter 1.0.
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt } from '../values/json.ts';
import type { Input } from './reader.ts';

const KUBELET_PATHS = [
  ['spec', 'template', 'spec', 'kubelet'],
  ['spec', 'template', 'spec', 'kubeletConfiguration'],
  ['spec', 'kubelet'],
  ['spec', 'kubeletConfiguration'],
];

export function readNodePool(document: Located, diagnostics: Diagnostic[]): Input[] {
  const path = KUBELET_PATHS.find((each) => getAt(document.value, each) !== undefined);
  if (!path) return [];
  const at = document.at(path, 'key');
  if (getAt(document.value, ['apiVersion']) === 'karpenter.sh/v1') {
    const message = 'A NodePool of karpenter.sh/v1 has no kubelet settings, so these are refused or dropped.';
    diagnostics.push(diagnose('platform-refuses', at, message, 'Move them to spec.kubelet of the EC2NodeClass.'));
  }
  return [{ kind: 'skipped', at, reason: "only an EC2NodeClass's kubelet settings are judged" }];
}
