// What a kubelet's /metrics says of the time between two readings.
import type { Histogram, Sample } from './result.ts';

/** By series, with its labels as they were written. */
export type Counters = ReadonlyMap<string, number>;

const WANTED = /^(process_|kubelet_(evictions|(pod_start\w*|runtime_operations|run_podsandbox)_duration_seconds))/;

export function readCounters(text: string): Counters {
  const counters = new Map<string, number>();
  for (const line of text.split('\n').filter((each) => WANTED.test(each))) {
    const gap = line.lastIndexOf(' ');
    counters.set(line.slice(0, gap), Number(line.slice(gap + 1)));
  }
  return counters;
}

function labelOf(series: string, name: string): string | undefined {
  return new RegExp(`[{,]${name}="([^"]*)"`).exec(series)?.[1];
}

function* increases(before: Counters, after: Counters): Iterable<[series: string, increase: number]> {
  for (const [series, value] of after) yield [series, value - (before.get(series) ?? 0)];
}

export function evictionSignals(before: Counters, after: Counters): string[] {
  const risen = [...increases(before, after)].filter(
    ([series, increase]) => series.startsWith('kubelet_evictions') && increase > 0,
  );
  return risen.flatMap(([series]) => labelOf(series, 'eviction_signal') ?? []);
}

interface Tally {
  name: string;
  operation: string | undefined;
  sum: number;
  /** Cumulative counts by upper bound. */
  buckets: Map<number, number>;
}

/** Those with at least one new observation. */
export function histogramsBetween(before: Counters, after: Counters): Histogram[] {
  const tallies = new Map<string, Tally>();
  for (const [series, increase] of increases(before, after)) {
    const [, name, part] = /^(\w+)_(bucket|sum)\b/.exec(series) ?? [];
    if (!name) continue;
    const operation = labelOf(series, 'operation_type');
    const key = `${name} ${operation}`;
    const tally = tallies.get(key) ?? { name, operation, sum: 0, buckets: new Map<number, number>() };
    tallies.set(key, tally);
    const bound = Number(labelOf(series, 'le')?.replace('Inf', 'Infinity'));
    if (part === 'sum') tally.sum += increase;
    else tally.buckets.set(bound, (tally.buckets.get(bound) ?? 0) + increase);
  }
  return [...tallies.values()].flatMap(({ name, operation, sum, buckets }) => {
    const count = buckets.get(Infinity) ?? 0;
    const [p50, p90, p99] = [0.5, 0.9, 0.99].map((share) => quantile(buckets, share * count)) as [
      number,
      number,
      number,
    ];
    return count > 0 ? [{ name, ...(operation && { operation }), count, sum, p50, p90, p99 }] : [];
  });
}

/** As Prometheus estimates it: linear within a bucket, and never above the highest finite bound. */
function quantile(buckets: ReadonlyMap<number, number>, rank: number): number {
  let [lowerBound, below] = [0, 0];
  for (const [bound, count] of [...buckets].sort(([a], [b]) => a - b)) {
    if (count >= rank && bound !== Infinity) {
      return lowerBound + ((bound - lowerBound) * (rank - below)) / (count - below || 1);
    }
    if (bound !== Infinity) [lowerBound, below] = [bound, count];
  }
  return lowerBound;
}

/** NaN if either reading lacks the metric. */
function increaseOf(metric: string, before: Counters, after: Counters): number {
  return (after.get(metric) ?? NaN) - (before.get(metric) ?? NaN);
}

/** A start time is worked out from the boot's, so it can waver. */
export function hasRestarted(before: Counters, after: Counters): boolean {
  return Math.abs(increaseOf('process_start_time_seconds', before, after)) > 2;
}

/** The kubelet's own process over `seconds`. Its cgroup would not do: on many nodes that has no accounting. */
export function ownUsage(
  before: Counters,
  after: Counters,
  seconds: number,
): Pick<Sample, 'kubeletCores' | 'kubeletMemory'> {
  const cpuSeconds = increaseOf('process_cpu_seconds_total', before, after);
  const cores = Math.round((cpuSeconds / seconds) * 1000) / 1000;
  const isKnown = Number.isFinite(cores) && !hasRestarted(before, after);
  return { kubeletCores: isKnown ? cores : undefined, kubeletMemory: after.get('process_resident_memory_bytes') };
}
