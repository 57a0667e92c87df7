// The labels and taints that some other program sets and removes by itself, so that no profile can keep them.
import { API_GROUP } from './kinds.ts';

const KUBELET_LABEL = /^(kubernetes\.io\/(hostname|os|arch)|beta\.kubernetes\.io\/(os|arch))$/;

const TAINT_KEEPERS: readonly [RegExp, string][] = [
  [
    /^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable|network-unavailable|(memory|disk|pid)-pressure)$/,
    'the node lifecycle controller',
  ],
  [/^node\.cloudprovider\.kubernetes\.io\//, 'the cloud controller manager'],
  [/^(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler$/, 'the cluster autoscaler'],
  [/^karpenter\.sh\/(disrupted|disruption|unregistered)$/, 'Karpenter'],
  [/^nodetailor\.dev\/drain-pending$/, 'nodetailor'],
];

export function keeperOfLabel(key: string): string | undefined {
  if (key.startsWith(`${API_GROUP}/`)) return 'nodetailor';
  return KUBELET_LABEL.test(key) ? 'the kubelet' : undefined;
}

export function keeperOfTaint(key: string): string | undefined {
  return TAINT_KEEPERS.find(([pattern]) => pattern.test(key))?.[1];
}
