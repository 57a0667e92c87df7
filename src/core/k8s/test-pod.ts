// How a test pod is recognised, and how far its status and Events show that it got.
import { NAMESPACE } from './kinds.ts';
import type { Pod } from './pods.ts';
import { matchesLabels } from './selector.ts';

export const TEST_POD_LABELS = {
  'app.kubernetes.io/managed-by': 'nodetailor',
  'app.kubernetes.io/component': 'test-pod',
};

/** What its program exits with if it runs, but cannot reach the API Service. */
export const NO_SERVICE_EXIT = 3;

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: object;
  terminated?: { exitCode: number; reason?: string; message?: string };
}

export type TestPodStatus = NonNullable<Pod['status']> & {
  podIP?: string;
  containerStatuses?: { state?: ContainerState }[];
};

export interface PodEvent {
  type?: string;
  reason?: string;
  message?: string;
}

export interface TestPodProgress {
  reached: 'nothing' | 'sandbox' | 'start' | 'service';
  /** Why it is no further. */
  cause?: string;
  /** Waiting longer is of no use. */
  isFinal: boolean;
}

/** A pod's status does not show these: it stays in ContainerCreating while the kubelet tries again. */
const SANDBOX_FAILURES = ['FailedCreatePodSandBox', 'FailedCreatePodContainer', 'NetworkNotReady'];
const LONGEST_CAUSE = 600;

export function isTestPod({ metadata }: Pod): boolean {
  return metadata.namespace === NAMESPACE && matchesLabels({ matchLabels: TEST_POD_LABELS }, metadata.labels ?? {});
}

export function progressOfTestPod(status: TestPodStatus, events: readonly PodEvent[]): TestPodProgress {
  const { waiting, running, terminated } = status.containerStatuses?.[0]?.state ?? {};
  if (terminated?.exitCode === 0) return { reached: 'service', isFinal: true };
  if (terminated?.exitCode === NO_SERVICE_EXIT) {
    return { reached: 'start', cause: inWords({ message: terminated.message ?? 'no answer' }), isFinal: true };
  }
  const reached = status.podIP ? 'sandbox' : 'nothing';
  if (status.phase === 'Failed' && status.reason) return { reached, cause: inWords(status), isFinal: true };
  if (terminated) {
    const cause = `its container exited with ${terminated.exitCode} (${inWords(terminated)})`;
    return { reached: 'sandbox', cause, isFinal: true };
  }
  if (running) return { reached: 'start', cause: 'its container did not finish in time', isFinal: false };
  if (waiting?.reason && waiting.reason !== 'ContainerCreating') {
    return { reached: 'sandbox', cause: inWords(waiting), isFinal: true };
  }
  const failure = events.find(({ reason = '' }) => SANDBOX_FAILURES.includes(reason));
  if (failure) return { reached, cause: inWords(failure), isFinal: true };
  const warning = events.findLast(({ type }) => type === 'Warning');
  return { reached, cause: warning ? inWords(warning) : 'the kubelet did not start it in time', isFinal: false };
}

function inWords({ reason, message }: PodEvent): string {
  return [reason, message?.trim()].filter(Boolean).join(': ').slice(0, LONGEST_CAUSE);
}
