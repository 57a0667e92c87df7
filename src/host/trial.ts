// Watches a node while a change is on trial, and decides whether it may stay.
import { setTimeout as sleep } from 'node:timers/promises';
import { layerConfig, type EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Release } from '../core/kubelet/release.ts';
import type { Assessment } from '../core/change/assess.ts';
import type { Check } from '../core/change/effects.ts';
import type { Observation } from '../core/change/facts.ts';
import { describeSetting, kubeletChanges, missingFromConfigz } from '../core/change/kubelet-changes.ts';
import { endingByKubelet, podName } from '../core/k8s/pods.ts';
import type { JsonObject } from '../core/values/json.ts';
import { until, type PollOptions } from '../kube/retry.ts';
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
  checks: ReadonlySet<Check>;
  /** The container runtime's units that the change restarts. */
  runtimeUnits: readonly string[];
  release: Release;
  before: Observation & { isReachable: boolean };
  stableForMs: number;
  deadlineMs: number;
}

export type Verdict = { passed: true; caveats: string[] } | { passed: false; reason: string };

const HOST_POLLING = { pauseMs: 50, longestPauseMs: 100 };
export const API_POLLING = { pauseMs: 250, longestPauseMs: 250 };
const HEALTH_POLL_MS = 500;
const OBSERVE_EVERY_MS = 2000;
/** A kubelet that is cut off has to be back before its node is marked NotReady, 40 s after its last heartbeat. */
export const PATIENCE_MS = 20_000;

const PATIENTLY: PollOptions = { limitMs: PATIENCE_MS, ...API_POLLING };

class Failed extends Error {}

export async function runTrial(trial: Trial): Promise<Verdict> {
  const { host, observer, assessment } = trial;
  const ending = new AbortController();
  try {
    const untilDeadline = { limitMs: trial.deadlineMs + PATIENCE_MS, ...HOST_POLLING };
    let pid: string | undefined;
    await waitFor(host, 'the host was still making the change', untilDeadline, () => {
      pid = kubeletOnTrial(host);
      return pid !== undefined;
    });
    const startedAt = Date.now();
    const checkRuntime = watchRuntime(trial);
    const eagerly = { limitMs: PATIENCE_MS, ...HOST_POLLING };
    await waitFor(host, 'the kubelet did not become healthy', eagerly, () => observer.isHealthy(assessment.after));
    checkProcess(trial, pid ?? '');
    await Promise.all([
      holdSteady(trial, checkRuntime, ending.signal),
      awaitHeartbeat(trial, startedAt, ending.signal),
    ]);
    await awaitReady(trial);
    const caveats = [...(await confirmReachable(trial)), ...(await confirmConfigz(trial))];
    checkRuntime();
    return { passed: true, caveats };
  } catch (error) {
    return { passed: false, reason: (error as Error).message };
  } finally {
    ending.abort();
  }
}

/** Fails the trial if the time is up, or the host has begun to restore, before the answer is yes. */
async function waitFor(
  host: Host,
  complaint: string,
  polling: PollOptions,
  ask: () => boolean | Promise<boolean>,
): Promise<void> {
  let detail = '';
  const askOnce = async (): Promise<boolean> => {
    try {
      if (await ask()) return true;
      detail = '';
    } catch (error) {
      if (error instanceof Failed) throw error;
      detail = ` (${(error as Error).message})`;
    }
    if (!isOpen(host)) throw new Failed(`${complaint}${detail}`);
    return false;
  };
  if (!(await until(askOnce, polling.limitMs, polling))) throw new Failed(`${complaint}${detail}`);
}

/** systemd's id for this run of a unit. Absent unless the unit is active. */
export function invocationOf(host: Host, unit: string): string | undefined {
  const { ActiveState, InvocationID = '' } = host.show(unit, 'ActiveState', 'InvocationID');
  return ActiveState === 'active' ? InvocationID : undefined;
}

/** Returns the check. A runtime that crashes is soon active again, so it compares runs and not only states. */
function watchRuntime({ host, checks, runtimeUnits }: Trial): () => void {
  const units = checks.has('runtime') ? runtimeUnits : [];
  const firstRuns = new Map(units.map((unit) => [unit, invocationOf(host, unit)]));
  return () => {
    for (const [unit, firstRun] of firstRuns) {
      if (firstRun !== undefined && invocationOf(host, unit) === firstRun) continue;
      throw new Failed(`the container runtime did not keep running (see on the node: journalctl -u ${unit})`);
    }
  };
}

/** Works out the configuration again, from the new process's own command line and files. */
function checkProcess({ host, assessment, release }: Trial, pid: string): void {
  const running = layerConfig(setupOfProcess(host, pid, release), release);
  const [missing] = kubeletChanges(running, assessment.after, release);
  if (missing) throw new Failed(`the kubelet started without the change ${describeSetting(missing)}`);
}

async function holdSteady(trial: Trial, checkRuntime: () => void, signal: AbortSignal): Promise<void> {
  const { host, observer, assessment, checks, stableForMs } = trial;
  const end = Date.now() + (checks.has('stable-for') ? stableForMs : Math.min(stableForMs, OBSERVE_EVERY_MS));
  let observedAt = Date.now();
  while (Date.now() < end) {
    await sleep(Math.min(HEALTH_POLL_MS, end - Date.now()), undefined, { signal });
    checkRuntime();
    if (!isOpen(host) || !(await observer.isHealthy(assessment.after))) {
      throw new Failed('the kubelet became unhealthy');
    }
    if (Date.now() - observedAt < OBSERVE_EVERY_MS || end - Date.now() < OBSERVE_EVERY_MS) continue;
    observedAt = Date.now();
    // An API server that is away for a moment is no fault of the change. The last look cannot be skipped.
    const seen = await observer.observe('cached').catch(() => undefined);
    if (seen) checkForHarm(trial, seen);
  }
}

async function awaitHeartbeat(trial: Trial, startedAt: number, signal: AbortSignal): Promise<void> {
  if (!trial.checks.has('heartbeat')) return;
  const hasBeaten = async (): Promise<boolean> => (await trial.observer.heartbeat()) >= startedAt;
  await waitFor(trial.host, 'the new kubelet did not reach the API server', { ...PATIENTLY, signal }, hasBeaten);
}

function checkForHarm({ before }: Trial, seen: Observation): void {
  const pressure = seen.pressures.find((condition) => !before.pressures.includes(condition));
  if (pressure) throw new Failed(`the node came under ${pressure}`);
  const endedBefore = new Set(before.pods.filter(endingByKubelet).map(({ metadata }) => metadata.uid));
  for (const pod of seen.pods) {
    const ending = endingByKubelet(pod);
    if (ending && !endedBefore.has(pod.metadata.uid)) {
      throw new Failed(`the pod ${podName(pod)} failed: ${ending.reason}`);
    }
  }
}

async function awaitReady(trial: Trial): Promise<void> {
  await waitFor(trial.host, 'the node was not Ready', PATIENTLY, async () => {
    const seen = await trial.observer.observe();
    checkForHarm(trial, seen);
    return seen.isReady;
  });
}

/** Returns what could not be checked. */
async function confirmReachable({ host, observer, checks, before }: Trial): Promise<string[]> {
  if (!checks.has('reachable')) return [];
  if (!before.isReachable) {
    return ['The API server could not reach this kubelet before the change, so that was not checked after it.'];
  }
  const briefly = { ...PATIENTLY, limitMs: PATIENCE_MS / 4 };
  await waitFor(host, 'the API server could no longer reach the kubelet', briefly, () => observer.isReachable());
  return [];
}

/** Returns what could not be checked. */
async function confirmConfigz({ observer, assessment, checks, release }: Trial): Promise<string[]> {
  if (!checks.has('configz')) return [];
  const configz = await observer.readConfigz(assessment.after);
  if (typeof configz === 'string') {
    return [
      `/configz was not read (${configz}), so the values were checked from the kubelet's command line and files.`,
    ];
  }
  const missing = missingFromConfigz(assessment.changes, configz, release);
  if (missing.length > 0) throw new Failed(`/configz shows that ${missing.join('; ')}`);
  return [];
}
