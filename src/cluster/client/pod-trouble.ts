// Why one of our own pods is not running, which no NodeState can say.
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { STARTING_REASONS } from '../../core/k8s/pods.ts';
import { NAMESPACE_PATH } from '../install/install.ts';
import type { Client } from '../../kube/client.ts';

interface OwnPod {
  metadata: { name: string; deletionTimestamp?: string };
  spec: Pick<PodSpec, 'nodeName' | 'affinity'>;
  status?: {
    conditions?: { type: string; status: string; message?: string }[];
    containerStatuses?: { state?: { waiting?: { reason?: string; message?: string } } }[];
  };
}

interface PodTrouble {
  node: string | undefined;
  isAgent: boolean;
  message: string;
}

const HINTS = [
  { sign: /Image/, text: ' Name a Node.js image that nodes can pull with --image.' },
  { sign: /Too many pods|Insufficient/, text: ' It preempts no workload, so make room for it.' },
];

/** A DaemonSet's pod that has yet to be scheduled names its node only in its affinity. */
function nodeOf({ nodeName, affinity }: OwnPod['spec']): string | undefined {
  const [term] = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return nodeName ?? term?.matchFields?.find(({ key }) => key === 'metadata.name')?.values?.[0];
}

export async function findPodTrouble(client: Client): Promise<PodTrouble[]> {
  const pods = await client.list<OwnPod>(`${NAMESPACE_PATH}/pods`, {
    labelSelector: 'app.kubernetes.io/name=nodetailor',
  });
  return pods.flatMap(({ metadata, spec, status }) => {
    const waiting = status?.containerStatuses?.[0]?.state?.waiting;
    const unscheduled = status?.conditions?.find(
      ({ type, status: holds }) => type === 'PodScheduled' && holds === 'False',
    );
    const isStuck = waiting?.reason !== undefined && !STARTING_REASONS.includes(waiting.reason);
    if (metadata.deletionTimestamp || (!isStuck && !unscheduled)) return [];
    const cause = isStuck
      ? `${waiting.reason}: ${waiting.message ?? ''}`
      : `Unschedulable: ${unscheduled?.message ?? ''}`;
    const hint = HINTS.find(({ sign }) => sign.test(isStuck ? (waiting.reason ?? '') : cause))?.text ?? '';
    const message = `the pod ${metadata.name} cannot run: ${cause.slice(0, 300)}${hint}`;
    return [{ node: nodeOf(spec), isAgent: metadata.name.startsWith('agent-'), message }];
  });
}
