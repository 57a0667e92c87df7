// The figures of a repeat: their names in JSON, their labels, and which of them can decide a verdict.
import { thresholdAmount } from '../kubelet/reservations.ts';
import { getAt } from '../values/json.ts';
import { ONE } from '../values/quantity.ts';
import type { LoadKind, NodeResult, Sample } from './result.ts';

export type Unit = 'count' | 'seconds' | 'bytes' | 'cores';

export interface FigureInfo {
  label: string;
  unit: Unit;
  /** Less harm is better, and so are more headroom and less delay. The others only inform. */
  weighs?: 'harm' | 'headroom' | 'delay';
}

export const FIGURES = {
  nodeLost: { label: 'node lost', unit: 'count', weighs: 'harm' },
  oomKills: { label: 'OOM kills', unit: 'count', weighs: 'harm' },
  bystanderLost: { label: 'bystander lost', unit: 'count', weighs: 'harm' },
  otherPodsLost: { label: 'other pods lost', unit: 'count', weighs: 'harm' },
  kubeletRestarts: { label: 'kubelet restarts', unit: 'count', weighs: 'harm' },
  notReadySeconds: { label: 'NotReady', unit: 'seconds', weighs: 'harm' },
  unresponsiveSeconds: { label: 'kubelet unresponsive', unit: 'seconds', weighs: 'harm' },
  evictions: { label: 'evictions', unit: 'count' },
  rejections: { label: 'pods not admitted', unit: 'count' },
  loadPodsFailed: { label: 'load pods that failed to run', unit: 'count' },
  pressureSeconds: { label: 'under pressure', unit: 'seconds' },
  recoverySeconds: { label: 'recovery after the load', unit: 'seconds' },
  lowestMemoryAvailable: { label: 'lowest available memory', unit: 'bytes', weighs: 'headroom' },
  lowestDiskAvailable: { label: 'lowest available disk', unit: 'bytes', weighs: 'headroom' },
  lowestPidsAvailable: { label: 'lowest available PIDs', unit: 'count', weighs: 'headroom' },
  peakCpuCores: { label: "node's peak CPU", unit: 'cores' },
  podStartupP50: { label: 'pod start-up, p50', unit: 'seconds' },
  podStartupP90: { label: 'pod start-up, p90', unit: 'seconds', weighs: 'delay' },
  podStartupP99: { label: 'pod start-up, p99', unit: 'seconds' },
  kubeletCpuCores: { label: "kubelet's mean CPU", unit: 'cores' },
  kubeletMemory: { label: "kubelet's peak memory", unit: 'bytes' },
  runtimeCpuCores: { label: "runtime's mean CPU", unit: 'cores' },
  runtimeMemory: { label: "runtime's peak memory", unit: 'bytes' },
} as const satisfies Record<string, FigureInfo>;

export type FigureName = keyof typeof FIGURES;

export const HARMS: readonly FigureName[] = (Object.keys(FIGURES) as FigureName[]).filter((name) => {
  const { weighs }: FigureInfo = FIGURES[name];
  return weighs === 'harm';
});

/** Stored in results as the reason why `bystanderLost` is null. */
export const NO_BYSTANDER = 'there was no bystander';

interface Resource {
  unit: Unit;
  /** The series that shows the load. */
  series: keyof Sample;
  signal?: string;
  headroom?: FigureName;
}

export const RESOURCES: Readonly<Record<LoadKind, Resource>> = {
  memory: { unit: 'bytes', series: 'memoryAvailable', signal: 'memory.available', headroom: 'lowestMemoryAvailable' },
  disk: { unit: 'bytes', series: 'diskAvailable', signal: 'nodefs.available', headroom: 'lowestDiskAvailable' },
  pids: { unit: 'count', series: 'pidsAvailable', signal: 'pid.available', headroom: 'lowestPidsAvailable' },
  cpu: { unit: 'cores', series: 'cpuCores' },
};

/** A node's eviction threshold for a resource, as an amount. `undefined` if it has none, or it is unknown. */
export function thresholdOf(
  node: Pick<NodeResult, 'kubeletConfig' | 'capacity'>,
  kind: LoadKind,
  field: 'evictionHard' | 'evictionSoft',
): number | undefined {
  const text = getAt(node.kubeletConfig, [field, RESOURCES[kind].signal ?? '']);
  const capacity = node.capacity[kind];
  if (typeof text !== 'string' || capacity === undefined) return undefined;
  return Number((thresholdAmount(text, BigInt(Math.round(capacity)) * ONE) ?? 0n) / ONE) || undefined;
}

/** Machines of one type differ by a little in the memory that they report. */
const TOLERANCE = 0.02;

export function differs(a: number | undefined, b: number | undefined): boolean {
  return a !== undefined && b !== undefined && Math.abs(a - b) > TOLERANCE * Math.max(a, b);
}

export function formatFigure(value: number, unit: Unit): string {
  // A small amount must not read as nothing.
  const round = (number: number, digits: number): string =>
    String(Number(number.toFixed(digits)) || Number(number.toPrecision(1)));
  if (unit === 'bytes') {
    return Math.abs(value) >= 10 * 2 ** 30 ? `${round(value / 2 ** 30, 1)}Gi` : `${round(value / 2 ** 20, 0)}Mi`;
  }
  if (unit === 'seconds') return `${round(value, value < 10 ? 1 : 0)}s`;
  return unit === 'cores' ? `${round(value * 1000, 0)}m` : round(value, 1);
}

/** By nearest rank. `share` is from 0 to 1. */
export function percentile(values: readonly number[], share: number): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(values.length * share) - 1)];
}

export interface Spread {
  median: number;
  min: number;
  max: number;
  /** How many repeats measured it, on all nodes together. */
  count: number;
}

/** From every repeat of every node that measured it. */
export function valuesOf(nodes: readonly NodeResult[], name: FigureName): number[] {
  return nodes.flatMap(({ repeats }) => repeats.flatMap(({ figures }) => figures[name] ?? []));
}

/** Over every repeat of every node. Null if none measured it. */
export function spreadOf(nodes: readonly NodeResult[], name: FigureName): Spread | null {
  const values = valuesOf(nodes, name).sort((a, b) => a - b);
  if (values.length === 0) return null;
  const middle = (values.length - 1) / 2;
  const median = (values[Math.floor(middle)]! + values[Math.ceil(middle)]!) / 2;
  return { median, min: values[0]!, max: values.at(-1)!, count: values.length };
}

export function formatSpread(spread: Spread | null, unit: Unit): string {
  if (!spread) return 'not measured';
  const median = formatFigure(spread.median, unit);
  const min = formatFigure(spread.min, unit);
  const max = formatFigure(spread.max, unit);
  return min === max ? median : `${median} (${min} to ${max})`;
}
