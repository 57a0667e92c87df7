// The annotations by which a pod asks Karpenter or the cluster autoscaler not to evict it.
import { parseMilliseconds } from '../values/duration.ts';
import { parseTime } from '../values/time.ts';
import type { Pod } from './pods.ts';

const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
export const POD_PROTECTIONS = [DO_NOT_DISRUPT, SAFE_TO_EVICT];

/** The annotation that protects the pod just now. A value counts only if its own autoscaler would heed it. */
export function protectionOf({ metadata: { annotations = {} }, status }: Pod, now: number): string | undefined {
  const { [DO_NOT_DISRUPT]: doNotDisrupt = '', [SAFE_TO_EVICT]: safeToEvict } = annotations;
  if (doNotDisrupt === 'true') return DO_NOT_DISRUPT;
  if (safeToEvict === 'false' || safeToEvict === 'on-completion') return SAFE_TO_EVICT;
  // A duration counts from the pod's start.
  const protectedMs = parseMilliseconds(doNotDisrupt) ?? 0;
  const startedAt = parseTime(status?.startTime) || now;
  return protectedMs > 0 && now < startedAt + protectedMs ? DO_NOT_DISRUPT : undefined;
}
