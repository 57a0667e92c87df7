// What became of each pod on a node, from the states that a watch showed.
import { endingByKubelet } from '../k8s/pods.ts';
import { ONE, parseQuantity } from '../values/quantity.ts';
import { parseTime } from '../values/time.ts';
import type { Incident, Sample } from './result.ts';

interface Ending {
  exitCode?: number;
  reason?: string;
  finishedAt?: string;
}

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: Ending;
}

export interface WatchedPod {
  metadata: { name: string; namespace: string; uid: string; resourceVersion: string; deletionTimestamp?: string };
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    containerStatuses?: { name: string; state?: ContainerState; lastState?: ContainerState }[];
  };
}

export interface PodEntry {
  name: string;
  role: NonNullable<Incident['role']>;
  status: NonNullable<WatchedPod['status']>;
  /** When it was first seen running, and when its node says that it started. In milliseconds. */
  seenRunningAt?: number;
  startedAt?: number;
  /** When the kubelet was first seen to have ended it. */
  endedAt?: number;
  isDeleted?: boolean;
  kills: Map<string, { at: number; isCertain: boolean }>;
}

const KILLED = 137;

/** The resource that an eviction's message names, and the signals that it may stand for; the usual one first. */
const SIGNALS: Readonly<Record<string, readonly string[]>> = {
  memory: ['memory.available', 'allocatableMemory.available'],
  'ephemeral-storage': ['nodefs.available', 'imagefs.available', 'containerfs.available'],
  inodes: ['nodefs.inodesFree', 'imagefs.inodesFree', 'containerfs.inodesFree'],
  pids: ['pid.available'],
};

export function hasEnded({ status }: Pick<PodEntry, 'status'>): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed';
}

export class PodLedger {
  private readonly entries = new Map<string, PodEntry>();

  get pods(): PodEntry[] {
    return [...this.entries.values()];
  }

  note({ metadata, status = {} }: WatchedPod, role: PodEntry['role'], now: number): void {
    const entry: PodEntry = this.entries.get(metadata.uid) ?? {
      name: `${metadata.namespace}/${metadata.name}`,
      role,
      status,
      kills: new Map(),
    };
    this.entries.set(metadata.uid, entry);
    // Being deleted kills a container too.
    const isEnded = endingByKubelet({ status }) !== undefined;
    entry.isDeleted ||= metadata.deletionTimestamp !== undefined;
    if (entry.isDeleted && !isEnded) return;
    entry.status = status;
    if (isEnded) entry.endedAt ??= now;
    for (const { name, state, lastState } of status.containerStatuses ?? []) {
      if (state?.running) {
        entry.seenRunningAt ??= now;
        entry.startedAt ??= parseTime(state.running.startedAt);
      }
      for (const ending of [state?.terminated, lastState?.terminated]) {
        const key = `${name} ${ending?.finishedAt}`;
        if (ending?.exitCode !== KILLED || ending.reason === 'ContainerStatusUnknown') continue;
        entry.kills.set(key, { at: entry.kills.get(key)?.at ?? now, isCertain: ending.reason === 'OOMKilled' });
      }
    }
  }

  /** The kubelet measures afresh before it evicts, and says what it found. Its statistics may miss that moment. */
  memoryAtEvictions(start: number): Sample[] {
    return this.pods.flatMap((entry) => {
      const [, text = ''] =
        /low on resource: memory\..*?available: (\w+)/.exec(endingByKubelet(entry)?.message ?? '') ?? [];
      const [available, { endedAt = 0 }] = [parseQuantity(text), entry];
      return available === undefined || endedAt <= start
        ? []
        : [{ at: (endedAt - start) / 1000, memoryAvailable: Number(available / ONE) }];
    });
  }

  /** Those first seen after `start`, timed from it. `signals` are those that the kubelet counted meanwhile. */
  incidents(start: number, signals: readonly string[]): Incident[] {
    const incidents = this.pods.flatMap((entry) => incidentsOf(entry, signals));
    return incidents
      .filter(({ at }) => at > start)
      .map((incident) => ({ ...incident, at: (incident.at - start) / 1000 }));
  }
}

function incidentsOf(entry: PodEntry, signals: readonly string[]): Incident[] {
  const { name: pod, role, status, endedAt, kills } = entry;
  // A runtime does not always learn of a kill by the node's own OOM killer, and nothing else sends our pods SIGKILL.
  const isKernels = role !== 'other' && endedAt === undefined && status.reason !== 'DeadlineExceeded';
  // It may also blame the kernel for the kubelet's own kill, which comes with the eviction.
  const byKernel = [...kills.values()].filter(({ at, isCertain }) =>
    isCertain ? at < (endedAt ?? Infinity) : isKernels,
  );
  const incidents = byKernel.map(({ at }): Incident => ({ at, type: 'oom-kill', pod, role }));
  return endedAt === undefined ? incidents : [...incidents, { at: endedAt, pod, role, ...endingOf(entry, signals) }];
}

function endingOf({ status, seenRunningAt }: PodEntry, signals: readonly string[]): Pick<Incident, 'type' | 'signal'> {
  const { reason = '', message = '' } = endingByKubelet({ status }) ?? {};
  if (reason !== 'Evicted' || /^Pod was rejected|^The node had condition/.test(message)) {
    // A restarted kubelet admits its pods afresh, and ends those that it turns down.
    return seenRunningAt === undefined ? { type: 'rejection' } : { type: 'eviction', signal: 'readmission' };
  }
  const [, resource = ''] = /low on resource: ([\w-]+)/.exec(message) ?? [];
  const candidates = Object.hasOwn(SIGNALS, resource) ? SIGNALS[resource]! : ['its own limit'];
  return { type: 'eviction', signal: candidates.find((each) => signals.includes(each)) ?? candidates[0]! };
}

/** Whether a load pod was kept from its work by something other than the pressure. */
export function failedToRun({ status, kills, seenRunningAt }: PodEntry): boolean {
  const ending = endingByKubelet({ status });
  if (ending) return ending.reason !== 'Evicted' && seenRunningAt === undefined;
  if (status.phase === 'Succeeded' || kills.size > 0) return false;
  return status.phase === 'Failed' ? status.reason !== 'DeadlineExceeded' : seenRunningAt === undefined;
}
