// What every kind of test needs: a namespace that goes whatever happens, recorders, and waiting that can be interrupted.
import type { PodEntry } from '../core/pressure/pod-ledger.ts';
import type { Client } from '../kube/client.ts';
import { until } from '../kube/retry.ts';
import { failureOf } from '../cluster/client/probe-nodes.ts';
import type { Cordon } from './cordon.ts';
import type { LoadImage } from './pods.ts';
import { Recorder, type RecorderOptions } from './recorder.ts';
import { NAMESPACE_REMOVAL_MS, type TestNamespace } from './test-namespace.ts';
import { Unfit, type TestNode } from './test-nodes.ts';
import { announcing, waitingFor, type Wait } from './waits.ts';

export interface RunContext {
  client: Client;
  loadImage: LoadImage;
  cordon: Cordon;
  signal: AbortSignal;
  report: (line: string) => void;
  /** For something that could not be undone. The command goes on, and then fails. */
  reportLeftover: (problem: string) => void;
}

const LOOK_EVERY_MS = 250;

export async function withTestNamespace<T>(
  { report, reportLeftover }: RunContext,
  testNamespace: TestNamespace,
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } finally {
    const wait = waitingFor("the test's pods and namespace to go", NAMESPACE_REMOVAL_MS);
    await announcing(report, wait, () => testNamespace.close()).catch(({ message }: Error) =>
      reportLeftover(
        `the load was not cleaned up (${message}). Run: kubectl delete namespace ${testNamespace.namespace}`,
      ),
    );
  }
}

export async function withRecorders<T>(
  { client, cordon }: RunContext,
  testNamespace: TestNamespace,
  nodes: readonly TestNode[],
  options: RecorderOptions,
  work: (recorders: Recorder[]) => Promise<T>,
): Promise<T> {
  const recorders = nodes.map((node) => new Recorder(client, node, testNamespace, cordon, options));
  try {
    for (const recorder of recorders) await recorder.watch();
    cordon.throwIfBreached();
    return await work(recorders);
  } finally {
    await Promise.all(recorders.map((recorder) => recorder.close()));
  }
}

/** False if the time ran out. */
export function waitUntil(
  { signal, cordon, report }: RunContext,
  limitMs: number,
  wait: Wait,
  holds: () => Promise<boolean> | boolean,
): Promise<boolean> {
  const check = (): Promise<boolean> | boolean => {
    cordon.throwIfBreached();
    return holds();
  };
  const pace = { pauseMs: LOOK_EVERY_MS, longestPauseMs: LOOK_EVERY_MS, signal };
  return announcing(report, wait, () => until(check, limitMs, pace));
}

/** False if some were still there after `limitMs`. */
export function deletePods({ report }: RunContext, testNamespace: TestNamespace, limitMs: number): Promise<boolean> {
  return announcing(report, waitingFor("the test's pods to go", limitMs), () => testNamespace.deleteAllPods(limitMs));
}

/** An image that cannot be pulled, or has no Node.js, is no finding about the node. */
export function refuseUnstartable(pods: readonly PodEntry[]): void {
  for (const { name, status } of pods) {
    const { waiting, terminated } = status.containerStatuses?.[0]?.state ?? {};
    const isImage =
      /Image|Config/.test(waiting?.reason ?? '') || /executable file not found/.test(JSON.stringify(terminated ?? ''));
    if (isImage) {
      throw new Unfit(`the pod ${name} ${failureOf(status)}. Name a Node.js image that nodes can pull with --image`);
    }
  }
}
