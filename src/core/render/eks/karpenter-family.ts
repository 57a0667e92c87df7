// What the writers of Karpenter's AMI families are given, and what they return.
import { within, type Located } from '../../formats/located.ts';
import { asMap } from '../../platforms/eks/eks-nodes.ts';
import { familyOf } from '../../platforms/eks/karpenter.ts';
import { textAt, type EmbeddedText } from '../../platforms/pool-embedded.ts';
import type { JsonObject } from '../../values/json.ts';
import type { TargetOutput, TargetRequest } from '../target.ts';

/** The user's own EC2NodeClass. For a patch it is empty. */
export interface NodeClass {
  kubelet: Located<JsonObject>;
  userData: EmbeddedText | undefined;
  /** Karpenter then passes nothing of spec.kubelet to the node, so its values must be in the user data too. */
  isCustom: boolean;
}

export interface FamilyOutput extends Required<Omit<TargetOutput, 'files' | 'closes'>> {
  /** To merge by key into spec.kubelet. */
  kubelet: JsonObject;
  /** The whole of spec.userData, if it changes. */
  userData: string | undefined;
  mode: number;
}

/** Its request has neither labels nor taints. */
export type FamilyWriter = (request: TargetRequest, nodeClass: NodeClass) => FamilyOutput;

export function nodeClassIn(object: Located): NodeClass {
  const spec = within(object, ['spec']);
  const userData = textAt(spec, ['userData']);
  return {
    kubelet: asMap(within(spec, ['kubelet'])),
    userData: userData?.text.trim() ? userData : undefined,
    isCustom: familyOf(spec) === 'custom',
  };
}
