// Karpenter's NodePool: the labels and taints of its nodes, and before Karpenter 1.0 the kubelet's settings too.
import { within, type Located } from '../../formats/located.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, listAt, sameJson, textIn, type Json } from '../../values/json.ts';
import { asMap } from './eks-nodes.ts';
import { RESTRICTED_LABEL } from './karpenter-fields.ts';
import { assemble } from '../pool-fields.ts';
import type { FindRelated, Pool } from '../pool.ts';
import type { Input } from '../reader.ts';

export const POOL_LABELS = ['spec', 'template', 'metadata', 'labels'];
export const POOL_TAINTS = ['spec', 'template', 'spec', 'taints'];
export const POOL_STARTUP_TAINTS = ['spec', 'template', 'spec', 'startupTaints'];

const KUBELET_PATHS = [
  ['spec', 'template', 'spec', 'kubelet'],
  ['spec', 'template', 'spec', 'kubeletConfiguration'],
  ['spec', 'kubelet'],
  ['spec', 'kubeletConfiguration'],
];

export function readNodePool(document: Located, diagnostics: Diagnostic[]): Input[] {
  const path = KUBELET_PATHS.find((each) => getAt(document.value, each) !== undefined);
  const nodeClass = nodeClassOf(document.value);
  if (!path) return nodeClass === '' ? [] : [{ kind: 'related', key: keyOf(nodeClass), document }];
  const at = document.at(path, 'key');
  if (getAt(document.value, ['apiVersion']) === 'karpenter.sh/v1') {
    const message = 'A NodePool of karpenter.sh/v1 has no kubelet settings, so these are refused or dropped.';
    diagnostics.push(diagnose('platform-refuses', at, message, 'Move them to spec.kubelet of the EC2NodeClass.'));
  }
  return [{ kind: 'skipped', at, reason: "only an EC2NodeClass's kubelet settings are judged" }];
}

/** The name of the EC2NodeClass that a NodePool uses. Empty for any other document. */
export function nodeClassOf(document: Json): string {
  const reference = getAt(document, ['spec', 'template', 'spec', 'nodeClassRef']);
  const isPool = textIn(document, ['apiVersion']) === 'karpenter.sh/v1' && textIn(document, ['kind']) === 'NodePool';
  return isPool && textIn(reference, ['kind']) === 'EC2NodeClass' ? textIn(reference, ['name']) : '';
}

function keyOf(nodeClass: string): string {
  return `karpenter/pools/${nodeClass}`;
}

/** The nodes of an EC2NodeClass: one group, or one for each NodePool if their labels or taints differ. */
export function withNodePools(pool: Pool, find: FindRelated): Pool[] {
  const nodePools = find(keyOf(pool.name ?? ''));
  const [first] = nodePools;
  if (!first) return [pool];
  const isLikeFirst = ({ value }: Located): boolean =>
    [POOL_LABELS, POOL_TAINTS, POOL_STARTUP_TAINTS].every((path) =>
      sameJson(getAt(value, path), getAt(first.value, path)),
    );
  if (nodePools.every(isLikeFirst)) return [withMarksOf(first, pool)];
  return nodePools.map((each) => ({ ...withMarksOf(each, pool), name: textIn(each.value, ['metadata', 'name']) }));
}

/** Startup taints stay out of the layers, since a profile would keep them for good. */
function withMarksOf(nodePool: Located, pool: Pool): Pool {
  const taints = within(nodePool, POOL_TAINTS);
  const layers = taints.value === null ? [] : [{ config: assemble(nodePool, [[['registerWithTaints'], taints]]) }];
  const labels = asMap(within(nodePool, POOL_LABELS));
  const platformKeys = Object.keys(labels.value).filter((key) => RESTRICTED_LABEL.test(key));
  const startupTaints = listAt(nodePool.value, POOL_STARTUP_TAINTS);
  return { ...pool, startupTaints, labels: { maps: [labels], platformKeys }, layers: [...pool.layers, ...layers] };
}
