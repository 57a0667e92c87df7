// A kubelet holds a pressure condition long after its cause has gone. This tells such a condition from real pressure.
import { thresholdAmount } from '../kubelet/reservations.ts';
import { parseMilliseconds } from '../values/duration.ts';
import { getAt, isObject, type JsonObject } from '../values/json.ts';
import { ONE } from '../values/quantity.ts';
import { thresholdOf } from './figures.ts';
import type { Incident, NodeResult, Sample, Span } from './result.ts';
import type { FileSystem, Summary, Usage } from './summary.ts';

export const MEMORY_PRESSURE = 'MemoryPressure';
const DEFAULT_HOLD_MS = 300_000;

type Level = [available: number | undefined, capacity: number | undefined];

const memory = ({ availableBytes, workingSetBytes = 0 }: Usage['memory'] = {}): Level => [
  availableBytes,
  availableBytes && availableBytes + workingSetBytes,
];
const bytes = (fs: FileSystem = {}): Level => [fs.availableBytes, fs.capacityBytes];
const inodes = (fs: FileSystem = {}): Level => [fs.inodesFree, fs.inodes];

/** By condition: the eviction signals that can cause it, and the levels that a kubelet compares with each. */
const SIGNALS: Readonly<Record<string, Record<string, (node: Summary['node']) => Level[]>>> = {
  [MEMORY_PRESSURE]: {
    // The threshold also applies to what all pods together have left.
    'memory.available': (node) => [
      memory(node.memory),
      memory(node.systemContainers?.find(({ name }) => name === 'pods')?.memory),
    ],
  },
  DiskPressure: {
    'nodefs.available': ({ fs }) => [bytes(fs)],
    'nodefs.inodesFree': ({ fs }) => [inodes(fs)],
    'imagefs.available': ({ runtime }) => [bytes(runtime?.imageFs)],
    'imagefs.inodesFree': ({ runtime }) => [inodes(runtime?.imageFs)],
  },
  PIDPressure: {
    'pid.available': ({ rlimit: { maxpid, curproc } = {} }) => [[maxpid && curproc && maxpid - curproc, maxpid]],
  },
};

export function holdMsOf(kubeletConfig: JsonObject | null): number {
  const text = kubeletConfig?.evictionPressureTransitionPeriod;
  return (typeof text === 'string' ? parseMilliseconds(text) : undefined) ?? DEFAULT_HOLD_MS;
}

/** Whether every signal behind a condition is clear of its thresholds. False for whatever cannot be seen. */
export function hasCauseGone(condition: string, kubeletConfig: JsonObject | null, { node }: Summary): boolean {
  if (!isObject(kubeletConfig)) return false;
  const checks = Object.entries(SIGNALS[condition] ?? {}).flatMap(([signal, levelsOf]) => {
    const [hard, soft, reclaim] = ['evictionHard', 'evictionSoft', 'evictionMinimumReclaim'].map((field) =>
      getAt(kubeletConfig, [field, signal]),
    );
    const thresholds = [hard, soft].filter((each) => typeof each === 'string');
    return thresholds.flatMap((threshold) =>
      levelsOf(node).map((level) => isAbove(level, typeof reclaim === 'string' ? [threshold, reclaim] : [threshold])),
    );
  });
  return checks.length > 0 && checks.every(Boolean);
}

function isAbove([available, capacity]: Level, summands: readonly string[]): boolean {
  if (available === undefined || capacity === undefined) return false;
  const amounts = summands.map((text) => thresholdAmount(text, BigInt(Math.round(capacity)) * ONE) ?? 0n);
  return available > Number(amounts.reduce((total, amount) => total + amount) / ONE);
}

/** MemoryPressure that a repeat began with counts only from the first sign that this repeat's load caused it again. */
export function withoutInheritedPressure(
  node: Omit<NodeResult, 'repeats'>,
  { seconds, spans, samples, incidents }: { seconds: number; spans: Span[]; samples: Sample[]; incidents: Incident[] },
): Span[] {
  const fields = ['evictionHard', 'evictionSoft'] as const;
  const threshold = Math.max(...fields.map((field) => thresholdOf(node, 'memory', field) ?? 0));
  const signs = [
    ...samples.filter(({ memoryAvailable = Infinity }) => memoryAvailable < threshold),
    ...incidents.filter(({ type, signal = 'memory' }) => type === 'eviction' && /memory/i.test(signal)),
  ];
  const from = Math.min(...signs.map(({ at }) => at));
  return spans.flatMap((span) => {
    if (span.type !== MEMORY_PRESSURE || span.from > 0) return [span];
    if (from < span.to) return [{ ...span, from }];
    // One that lasts to the very end is the only record that the node has not recovered.
    return span.to >= seconds ? [span] : [];
  });
}
