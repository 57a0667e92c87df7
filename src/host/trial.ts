// Watches a node while a change is on trial, and decides whether it may stay.
import { setTimeout as sleep } from 'node:timers/promises';
import { layerConfig } from '../core/kubelet/layers.ts';
import type { Release } from '../core/kubelet/release.ts';
import type { Assessment } from '../core/change/assess.ts';
import type { Check } from '../core/change/effects.ts';
import type { Observation } from '../core/change/facts.ts';
import { describeSetting, kubeletChanges, missingFromConfigz } from '../core/change/kubelet/kubelet-changes.ts';
import type { Transaction } from '../core/change/steps.ts';
import { endingByKubelet, podName } from '../core/k8s/pods.ts';
import { until, type PollOptions } from '../kube/retry.ts';
import type { Baseline } from './baseline.ts';
import { recordContainerdStart } from './containerd.ts';
import type { Host } from './host.ts';
import { HostChecks } from './host-checks.ts';
import { setupOfProcess } from './kubelet.ts';
import type { MirrorCheck } from './mirror-checks.ts';
import { verifyMirrors } from './mirror.ts';
import type { NodeObserver } from './node-observer.ts';
import { isOpen, kubeletOnTrial, type Fault } from './transaction.ts';
import { containerdFault } from './verify-containerd.ts';
import { machineFault } from './verify-machine.ts';

export type { NodeObserver };

export interface Trial {
  host: Host;
  observer: NodeObserver;
  assessment: Assessment;
  checks: ReadonlySet<Check>;
  transaction: Transaction;
  /** A rollback or a deletion, which is not held up by faults that it does not bring. */
  isUndo: boolean;
  /** The new and changed mirrors, which have to answer. */
  mirrors: MirrorCheck[];
  release: Release;
  before: Baseline;
  stableForMs: number;
  deadlineMs: number;
  /** Only in a new boot, where pods, the network and the controller take minutes. By this process's clock. */
  boot?: { startedAt: number; endsAt: number };
}

/** `caveats` are about the API server's view of the node, and `unchecked` about the host. */
export type Verdict = { passed: true; caveats: string[]; unchecked: string[] } | ({ passed: false } & Fault);

const HOST_POLLING = { pauseMs: 50, longestPauseMs: 100 };
export const API_POLLING = { pauseMs: 250, longestPauseMs: 250 };
const HEALTH_POLL_MS = 500;
/** A test pod takes about this long, so it starts that much before the end of a longer `stableFor`. */
const TEST_POD_LEAD_MS = 3000;
const OBSERVE_EVERY_MS = 2000;
/** A kubelet that is cut off has to be back before its node is marked NotReady, 40 s after its last heartbeat. */
export const PATIENCE_MS = 20_000;

const BOOT_POLLING = { pauseMs: 1000, longestPauseMs: 1000 };
/** How long a machine that is still starting its pods may be too busy to answer. */
const BOOT_LAPSE_MS = 30_000;

/** A registry's own words have to arrive before the host ends the trial. */
const MIRROR_MARGIN_MS = 10_000;

/** A runtime that has served a healthy kubelet may miss a call while it is busy, but not for this long. */
const RUNTIME_LAPSE_MS = 5000;

class Failed extends Error {
  constructor(
    reason: string,
    readonly code: Fault['code'] = 'not-verified',
  ) {
    super(reason);
  }
}

export async function runTrial(trial: Trial): Promise<Verdict> {
  const { host, observer, assessment } = trial;
  const ending = new AbortController();
  const mirrorDeadline = Date.now() + Math.max(trial.deadlineMs - MIRROR_MARGIN_MS, trial.deadlineMs / 2);
  let mirrors: Promise<string[]> = Promise.resolve([]);
  try {
    const untilDeadline = { limitMs: trial.deadlineMs + PATIENCE_MS, ...HOST_POLLING };
    let pid: string | undefined;
    await waitFor(host, 'the host was still making the change', untilDeadline, () => {
      pid = kubeletOnTrial(host);
      return pid !== undefined;
    });
    const startedAt = trial.boot?.startedAt ?? Date.now();
    const onHost = new HostChecks(host, assessment, trial.transaction, trial.before);
    const eagerly = patiently(trial, HOST_POLLING);
    await waitFor(host, 'the kubelet did not become healthy', eagerly, () => observer.isHealthy(assessment.after));
    if (trial.boot) {
      await awaitStartUp(trial, onHost);
      // A kubelet may restart as its machine starts, but not from here on.
      pid = kubeletOnTrial(host) ?? pid;
    }
    const unforeseen = checkProcess(trial, pid ?? '');
    await checkHost(trial, onHost);
    if (trial.transaction.restartsRuntime.length > 0) recordContainerdStart(host, assessment.after);
    failFor(await containerdFault(host, assessment));
    mirrors = confirmMirrors(trial, mirrorDeadline, ending.signal);
    await Promise.all([
      mirrors,
      holdSteady(trial, onHost, ending.signal),
      awaitHeartbeat(trial, startedAt, ending.signal),
      Promise.resolve().then(() => failFor(onHost.faultAtNextBoot(trial.isUndo))),
    ]);
    const notReady = await awaitReady(trial);
    const unmet = await confirmMachine(trial);
    const caveats = [
      ...(await confirmPod(trial)),
      ...(await confirmReachable(trial)),
      ...(await confirmConfigz(trial)),
    ];
    await checkHost(trial, onHost);
    failFor(await containerdFault(host, assessment));
    failFor(onHost.lastingFault(trial.isUndo));
    if (trial.boot && kubeletOnTrial(host) !== pid) throw new Failed('the kubelet did not keep running');
    return {
      passed: true,
      caveats,
      unchecked: [
        ...unforeseen,
        ...notReady,
        ...unmet,
        ...(await mirrors),
        ...assessment.containerd.unchecked,
        ...onHost.unchecked(),
      ],
    };
  } catch (error) {
    return {
      passed: false,
      reason: (error as Error).message,
      code: error instanceof Failed ? error.code : 'not-verified',
    };
  } finally {
    ending.abort();
    // A test pull cleans up after itself, in a folder that the undo may remove.
    await mirrors.catch(() => undefined);
  }
}

function patiently({ boot }: Trial, polling = API_POLLING, limitMs = PATIENCE_MS): PollOptions {
  return boot ? { limitMs: Math.max(0, boot.endsAt - Date.now()), ...BOOT_POLLING } : { limitMs, ...polling };
}

/** `stableFor` counts from when the node has come up. */
async function awaitStartUp(trial: Trial, onHost: HostChecks): Promise<void> {
  await waitFor(trial.host, 'the node did not come up', patiently(trial), async () => {
    const fault = await onHost.runtimeFault();
    if (fault) throw new Error(fault.reason);
    return true;
  });
  await awaitReady(trial);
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

function failFor(fault: Fault | undefined): void {
  if (fault) throw new Failed(fault.reason, fault.code);
}

async function checkHost({ host, boot }: Trial, onHost: HostChecks): Promise<void> {
  failFor(onHost.unitFault());
  let fault: Fault | undefined;
  const isSettled = async (): Promise<boolean> => {
    const found = await onHost.runtimeFault();
    // Once the host restores, an answer says nothing about the change.
    if (!isOpen(host)) return true;
    fault = found;
    return fault === undefined;
  };
  await until(isSettled, boot ? BOOT_LAPSE_MS : RUNTIME_LAPSE_MS, HOST_POLLING);
  failFor(fault);
}

/** Works out the configuration again, from the new process's own command line and files. Returns what was not planned. */
function checkProcess({ host, assessment, release, isUndo }: Trial, pid: string): string[] {
  const running = layerConfig(setupOfProcess(host, pid, release), release);
  const files = assessment.kubeletInputs.join(', ');
  return kubeletChanges(assessment.after, running, release).map((change) => {
    const planned = assessment.changes.find(({ name }) => name === change.name);
    if (planned || files === '') {
      const missing = planned ?? { ...change, before: change.after, after: change.before };
      throw new Failed(`the kubelet started without the change ${describeSetting(missing)}`);
    }
    const what = `${files} changed ${describeSetting(change)}`;
    if (change.cost === 'restart' || isUndo) return `Not checked beforehand: ${what}.`;
    throw new Failed(`${what}, which needs a ${change.cost} and belongs under spec.kubelet`);
  });
}

async function holdSteady(trial: Trial, onHost: HostChecks, signal: AbortSignal): Promise<void> {
  const { host, observer, assessment, checks, stableForMs } = trial;
  const end = Date.now() + (checks.has('stable-for') ? stableForMs : Math.min(stableForMs, OBSERVE_EVERY_MS));
  const ask = (): Promise<boolean> => observer.isHealthy(assessment.after);
  const isHealthy = trial.boot ? (): Promise<boolean> => until(ask, BOOT_LAPSE_MS, BOOT_POLLING) : ask;
  let observedAt = Date.now();
  let startsPodEarly = end - observedAt > TEST_POD_LEAD_MS;
  while (Date.now() < end) {
    await sleep(Math.max(0, Math.min(HEALTH_POLL_MS, end - Date.now())), undefined, { signal });
    failFor(onHost.unitFault());
    if (!isOpen(host) || !(await isHealthy())) {
      throw new Failed('the kubelet became unhealthy');
    }
    if (startsPodEarly && end - Date.now() < TEST_POD_LEAD_MS) {
      startsPodEarly = false;
      await observer.startTestPod?.();
    }
    if (Date.now() - observedAt < OBSERVE_EVERY_MS || end - Date.now() < OBSERVE_EVERY_MS) continue;
    observedAt = Date.now();
    await checkHost(trial, onHost);
    // An API server that is away for a moment is no fault of the change. The last look cannot be skipped.
    const seen = await observer.observe('cached').catch(() => undefined);
    if (seen) checkForHarm(trial, seen);
  }
}

async function awaitHeartbeat(trial: Trial, startedAt: number, signal: AbortSignal): Promise<void> {
  if (!trial.checks.has('heartbeat')) return;
  const hasBeaten = async (): Promise<boolean> => (await trial.observer.heartbeat()) >= startedAt;
  await waitFor(trial.host, 'the new kubelet did not reach the API server', { ...patiently(trial), signal }, hasBeaten);
}

function checkForHarm({ before, isUndo }: Trial, seen: Observation): void {
  const pressure = seen.pressures.find((condition) => !before.pressures.includes(condition));
  if (pressure) throw new Failed(`the node came under ${pressure}`);
  // The kubelet was evicting already, perhaps because of what is being undone. Failing would put that back.
  if (isUndo && before.pressures.length > 0) return;
  const endedBefore = new Set(before.pods.filter(endingByKubelet).map(({ metadata }) => metadata.uid));
  for (const pod of seen.pods) {
    const ending = endingByKubelet(pod);
    if (ending && !endedBefore.has(pod.metadata.uid)) {
      throw new Failed(`the pod ${podName(pod)} failed: ${ending.reason}`);
    }
  }
}

/** Returns what could not be checked. A node with no network plugin yet cannot be Ready, whatever the change. */
async function awaitReady(trial: Trial): Promise<string[]> {
  const { isReady, runtime } = trial.before;
  const lacksNetwork = runtime.runtimeFault === undefined && runtime.networkFault !== undefined;
  const isExcused = !isReady && (trial.isUndo || lacksNetwork);
  let isReadyNow = false;
  await waitFor(trial.host, 'the node was not Ready', patiently(trial), async () => {
    const seen = await trial.observer.observe();
    checkForHarm(trial, seen);
    isReadyNow = seen.isReady;
    return isReadyNow || isExcused;
  });
  return isReadyNow ? [] : ['Not verified: that the node becomes Ready. It was not Ready before the change.'];
}

/** Returns what an undo has left wrong. The kubelet may take a while to report its pages. */
async function confirmMachine(trial: Trial): Promise<string[]> {
  const { host, observer, assessment, boot, isUndo } = trial;
  const { machine } = assessment;
  if (!machine) return [];
  let fault: string | undefined;
  const isAsWanted = async (): Promise<boolean> => {
    fault = await observer.observe().then(
      (seen) => machineFault(host, machine, seen),
      (error: Error) => `the node could not be read (${error.message})`,
    );
    return fault === undefined || !isOpen(host);
  };
  await until(isAsWanted, Math.min(patiently(trial).limitMs, 2 * BOOT_LAPSE_MS), boot ? BOOT_POLLING : API_POLLING);
  if (fault === undefined) return [];
  if (isUndo) return [`The node went back, though ${fault}.`];
  throw new Failed(fault, 'step-failed');
}

/** Returns what could not be checked. */
async function confirmMirrors(trial: Trial, deadline: number, signal: AbortSignal): Promise<string[]> {
  const { host, assessment, mirrors } = trial;
  const { fault, unchecked } = await verifyMirrors(host, assessment.after, mirrors, { deadline, signal });
  if (fault !== undefined) throw new Failed(fault);
  return unchecked;
}

/** Returns what could not be checked. */
async function confirmPod(trial: Trial): Promise<string[]> {
  const verdict = await trial.observer.testPod('trial');
  if (verdict.result === 'broken') throw new Failed(verdict.reason);
  const seen = await trial.observer.observe('cached').catch(() => undefined);
  if (seen) checkForHarm(trial, seen);
  return verdict.result === 'unverified' ? [verdict.caveat] : [];
}

/** Returns what could not be checked. */
async function confirmReachable(trial: Trial): Promise<string[]> {
  const { host, observer, checks, before } = trial;
  if (!checks.has('reachable')) return [];
  if (!before.isReachable) {
    return ['The API server could not reach this kubelet before the change, so that was not checked after it.'];
  }
  const briefly = patiently(trial, API_POLLING, PATIENCE_MS / 4);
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
