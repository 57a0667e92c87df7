// The parts of a pod by which a restarted kubelet admits it again.
import { NAMESPACE } from './kinds.ts';
import { own } from '../values/json.ts';
import { parseQuantity, type Nanos } from '../values/quantity.ts';
import { matchesLabels, type Labels, type LabelSelector } from './selector.ts';
import type { Toleration } from './tolerations.ts';
import { fewOf } from '../values/wording.ts';

type Amounts = Readonly<Record<string, string>>;

interface Container {
  resources?: { requests?: Amounts };
  ports?: { hostPort?: number; protocol?: string; hostIP?: string }[];
  restartPolicy?: string;
  readinessProbe?: object;
}

export interface Pod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    labels?: Labels;
    annotations?: Labels;
    deletionTimestamp?: string;
    ownerReferences?: { kind: string; name: string; controller?: boolean }[];
  };
  spec: {
    nodeName?: string;
    runtimeClassName?: string;
    containers: Container[];
    initContainers?: Container[];
    resources?: { requests?: Amounts };
    overhead?: Amounts;
    volumes?: { emptyDir?: object; ephemeral?: object }[];
    nodeSelector?: Labels;
    tolerations?: Toleration[];
    securityContext?: { sysctls?: { name: string }[] };
    affinity?: {
      nodeAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: LabelSelector[] };
      };
    };
  };
  status?: {
    phase?: string;
    startTime?: string;
    reason?: string;
    message?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
  };
}

/** Why a container waits on its way up. Every other reason is a fault, which the kubelet would retry. */
export const STARTING_REASONS = ['ContainerCreating', 'PodInitializing'];

export function podName({ metadata }: Pod): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export function isPodReady({ status }: Pod): boolean {
  return status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
}

export function isRunning({ status }: Pod): boolean {
  return status?.phase !== 'Succeeded' && status?.phase !== 'Failed';
}

/**
 * Why the kubelet evicted or rejected a pod, if it did. A pod that failed by itself, such as a Job's, has no reason.
 * One that exits with 0 when it is evicted counts as Succeeded, and only a condition tells.
 */
export function endingByKubelet({ status = {} }: Pick<Pod, 'status'>): { reason: string; message: string } | undefined {
  const { phase, reason, message = '', conditions = [] } = status;
  if (phase === 'Failed' && reason !== undefined) {
    return reason === 'DeadlineExceeded' ? undefined : { reason, message };
  }
  const mark = conditions.find((each) => each.type === 'DisruptionTarget' && each.reason === 'TerminationByKubelet');
  return mark && { reason: reason ?? 'Evicted', message: mark.message ?? message };
}

/** Init containers run one at a time, beside the sidecars that started before them. */
export function requestOf({ spec }: Pod, resource: string): Nanos {
  const amount = (amounts: Amounts | undefined): Nanos => parseQuantity(amounts?.[resource] ?? '0') ?? 0n;
  let [sidecars, peak] = [0n, 0n];
  for (const container of spec.initContainers ?? []) {
    const needed = sidecars + amount(container.resources?.requests);
    if (container.restartPolicy === 'Always') sidecars = needed;
    if (needed > peak) peak = needed;
  }
  const steady = spec.containers.reduce((total, { resources }) => total + amount(resources?.requests), sidecars);
  const ofContainers = steady > peak ? steady : peak;
  const ofPod = spec.resources?.requests?.[resource] === undefined ? ofContainers : amount(spec.resources.requests);
  return ofPod + amount(spec.overhead);
}

export function stillSelects({ spec }: Pod, labels: Labels): boolean {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const hasTerm = terms?.some((term) => matchesLabels(term, labels));
  return (hasTerm ?? true) && matchesLabels({ matchLabels: spec.nodeSelector }, labels);
}

/** `file` or `http` for the mirror of a static pod. */
export function staticSourceOf({ metadata: { annotations = {} } }: Pod): string | undefined {
  return own(annotations, 'kubernetes.io/config.mirror') && own(annotations, 'kubernetes.io/config.source');
}

/** A drain leaves a node's own pods, and nodetailor's: with its controller evicted, nobody would end the drain. */
export function leavesInDrain(pod: Pod): boolean {
  return isRunning(pod) && !isDaemon(pod) && staticSourceOf(pod) === undefined && pod.metadata.namespace !== NAMESPACE;
}

export function isDaemon({ metadata: { ownerReferences = [] } }: Pod): boolean {
  return ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet');
}

/** Whether it has a volume that is deleted with it. */
export function hasLocalData({ spec }: Pod): boolean {
  return spec.volumes?.some(({ emptyDir, ephemeral }) => emptyDir ?? ephemeral) ?? false;
}

export function somePods(pods: readonly Pod[]): string {
  return fewOf(pods.map(podName));
}
