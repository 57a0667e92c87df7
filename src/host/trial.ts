// Watches a node while a change is on trial, and decides whether it may stay.
import { setTimeout as sleep } from 'node:timers/promises';
import { layerConfig, type EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Release } from '../core/kubelet/release.ts';
import type { Assessment } from '../core/change/assess.ts';
import type { Observation } from '../core/change/facts.ts';
import { describeSetting, kubeletChanges, missingFromConfigz } from '../core/change/kubelet-changes.ts';
import { endingByKubelet, podName } from '../core/k8s/pods.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { Host } from './host.ts';
import { setupOfProcess } from './kubelet.ts';
import { isOpen, kubeletOnTrial } from './transaction.ts';

/** Everything that is asked over a network. Any of it may throw. */
export interface NodeObserver {
  /** A `cached` answer may be a moment old, and is far cheaper for a large cluster. */
  observe(freshness?: 'cached'): Promise<Observation>;
  /** When the kubelet last renewed its lease, in milliseconds by the node's own clock. */
  heartbeat(): Promise<number>;
  isHealthy(kubelet: EffectiveConfig): Promise<boolean>;
  /** Whether the API server gets an answer from the kubelet, as `kubectl logs` needs. */
  isReachable(): Promise<boolean>;
  /** The kubelet's `/configz`, or why it will not show it. */
  readConfigz(kubelet: EffectiveConfig): Promise<JsonObject | string>;
}

interface Trial {
  host: Host;
  observer: NodeObserver;
  assessment: Assessment;
  release: Release;
  before: Observation & { isReachable: boolean };
  stableForMs: number;
  deadlineMs: number;
}

export type Verdict = { passed: true; caveats: string[] } | { passed: false; reason: string };

const POLL_MS = 50;
const HEALTH_POLL_MS = 500;
const OBSERVE_EVERY_MS = 2000;
/** A kubelet that is cut off has to be back before its node is marked NotReady, 40 s after its last heartbeat. */
export const PATIENCE_MS = 20_000;

class Failed extends Error {}

export async function runTrial(trial: Trial): Promise<Verdict> {
  try {
    const pid = await waitFor(trial, 'the host was still making the change', trial.deadlineMs + PATIENCE_MS, () =>
      kubeletOnTrial(trial.host),
    );
    const startedAt = Date.now();
    await waitFor(trial, 'the kubelet did not become healthy', PATIENCE_MS, () =>
      trial.observer.isHealthy(trial.assessment.after),
    );
    checkProcess(trial, pid);
    await Promise.all([holdSteady(trial), awaitHeartbeat(trial, startedAt)]);
    return { passed: true, caveats: await confirm(trial) };
  } catch (error) {
    return { passed: false, reason: (error as Error).message };
  }
}

/** Asks until there is an answer, the time is up, or the host has begun to restore. */
async function waitFor<T>(
  { host }: Trial,
  complaint: string,
  limitMs: number,
  ask: () => T | false | undefined | Promise<T | false | undefined>,
): Promise<T> {
  const end = Date.now() + limitMs;
  for (let pause = POLL_MS; ; pause = Math.min(pause * 1.1, HEALTH_POLL_MS)) {
    let detail = '';
    try {
      const answer = await ask();
      if (answer) return answer;
    } catch (error) {
      if (error instanceof Failed) throw error;
      detail = ` (${(error as Error).message})`;
    }
    if (!isOpen(host) || Date.now() > end) throw new Failed(`${complaint}${detail}`);
    await sleep(pause);
  }
}

/** Works out the configuration again, from the new process's own command line and files. */
function checkProcess({ host, assessment, release }: Trial, pid: string): void {
  const running = layerConfig(setupOfProcess(host, pid, release), release);
  const missing = kubeletChanges(running, assessment.after, release);
  if (missing.length > 0) throw new Failed(`the kubelet started without the change ${describeSetting(missing[0]!)}`);
}

async function holdSteady(trial: Trial): Promise<void> {
  const { host, observer, assessment, stableForMs } = trial;
  const end = Date.now() + (assessment.cost === 'none' ? Math.min(stableForMs, OBSERVE_EVERY_MS) : stableForMs);
  let observedAt = Date.now();
  while (Date.now() < end) {
    await sleep(Math.min(HEALTH_POLL_MS, end - Date.now()));
    if (!isOpen(host) || !(await observer.isHealthy(assessment.after)))
      throw new Failed('the kubelet became unhealthy');
    if (Date.now() - observedAt < OBSERVE_EVERY_MS || end - Date.now() < OBSERVE_EVERY_MS) continue;
    observedAt = Date.now();
    // An API server that is away for a moment is no fault of the change. The last look cannot be skipped.
    const seen = await observer.observe('cached').catch(() => undefined);
    if (seen) checkForHarm(trial, seen);
  }
}

async function awaitHeartbeat(trial: Trial, startedAt: number): Promise<void> {
  if (trial.assessment.cost === 'none') return;
  const hasBeaten = async (): Promise<boolean> => (await trial.observer.heartbeat()) >= startedAt;
  await waitFor(trial, 'the new kubelet did not reach the API server', PATIENCE_MS, hasBeaten);
}

function checkForHarm({ before }: Trial, seen: Observation): void {
  const pressure = seen.pressures.find((condition) => !before.pressures.includes(condition));
  if (pressure) throw new Failed(`the node came under ${pressure}`);
  const endedBefore = new Set(before.pods.filter(endingByKubelet).map(({ metadata }) => metadata.uid));
  const victim = seen.pods.find((pod) => endingByKubelet(pod) && !endedBefore.has(pod.metadata.uid));
  if (victim) throw new Failed(`the pod ${podName(victim)} failed: ${endingByKubelet(victim)!.reason}`);
}

async function confirm(trial: Trial): Promise<string[]> {
  const { observer, assessment, release, before } = trial;
  await waitFor(trial, 'the node was not Ready', PATIENCE_MS, async () => {
    const seen = await observer.observe();
    checkForHarm(trial, seen);
    return seen.isReady;
  });
  if (assessment.cost === 'none') return [];
  const caveats: string[] = [];
  if (before.isReachable) {
    await waitFor(trial, 'the API server could no longer reach the kubelet', PATIENCE_MS / 4, () =>
      observer.isReachable(),
    );
  } else {
    caveats.push('The API server could not reach this kubelet before the change, so that was not checked after it.');
  }

  const configz = await observer.readConfigz(assessment.after);
  if (typeof configz === 'string') {
    return [
      ...caveats,
      `/configz was not read (${configz}), so the values were checked from the kubelet's command line and files.`,
    ];
  }
  const missing = missingFromConfigz(assessment.changes, configz, release);
  if (missing.length > 0) throw new Failed(`/configz shows that ${missing.join('; ')}`);
  return caveats;
}
