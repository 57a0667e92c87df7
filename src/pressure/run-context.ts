// What every kind of test needs: a namespace that goes whatever happens, recorders, and waiting that can be interrupted.
import type { PodEntry } from '../core/pressure/pod-ledger.ts';
import { parseMilliseconds } from '../core/values/duration.ts';
import type { Client } from '../kube/client.ts';
import { until } from '../kube/retry.ts';
import { failureOf } from '../cluster/client/probe-nodes.ts';
import type { Cordon } from './cordon.ts';
import type { LoadImage } from './pods.ts';
import { Recorder, type RecorderOptions } from './recorder.ts';
import type { TestNamespace } from './test-namespace.ts';
import { Unfit, type TestNode } from './test-nodes.ts';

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
const DEFAULT_TRANSITION_MS = 300_000;
const RECOVERY_ALLOWANCE_MS = 120_000;

export async function withTestNamespace<T>(
  { reportLeftover }: RunContext,
  testNamespace: TestNamespace,
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } finally {
    await testNamespace
      .close()
      .catch(({ message }: Error) =>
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
  const recorders = nodes.map(({ name }) => new Recorder(client, name, testNamespace, cordon, options));
  try {
    for (const recorder of recorders) await recorder.watch();
    cordon.throwIfBreached();
    return await work(recorders);
  } finally {
    await Promise.all(recorders.map((recorder) => recorder.close()));
  }
}

/** False if the time ran out. */
export function waitUntil({ signal, cordon }: RunContext, limitMs: number, holds: () => boolean): Promise<boolean> {
  const check = (): boolean => {
    cordon.throwIfBreached();
    return holds();
  };
  return until(check, limitMs, { pauseMs: LOOK_EVERY_MS, longestPauseMs: LOOK_EVERY_MS, signal });
}

/** A kubelet keeps a pressure condition for this long after its cause has gone. */
export function recoveryLimitMs(nodes: readonly TestNode[]): number {
  const periods = nodes.map(({ kubeletConfig }) => {
    const text = kubeletConfig?.evictionPressureTransitionPeriod;
    const periodMs = typeof text === 'string' ? parseMilliseconds(text) : undefined;
    return periodMs ?? DEFAULT_TRANSITION_MS;
  });
  return Math.max(...periods) + RECOVERY_ALLOWANCE_MS;
}

export async function awaitCalm(
  runContext: RunContext,
  recorders: readonly Recorder[],
  limitMs: number,
): Promise<void> {
  const troubled = (): Recorder | undefined => recorders.find(({ troubles }) => troubles.length > 0);
  const describe = ({ node, troubles }: Recorder): string => `${node} has ${troubles.join(' and ')}`;
  const atFirst = troubled();
  if (atFirst) runContext.report(`Waiting to start the load, because ${describe(atFirst)}.`);
  await waitUntil(runContext, limitMs, () => !troubled());
  const atLast = troubled();
  if (atLast) throw new Unfit(`${describe(atLast)} before the load`);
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
