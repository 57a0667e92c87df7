// From what was recorded on one node in one repeat to its figures.
import { FIGURES, NO_BYSTANDER, percentile, type FigureName } from './figures.ts';
import type { Histogram, Incident, Repeat, Sample, Span } from './result.ts';

interface Recording {
  seconds: number;
  loadSeconds: number;
  samples: Sample[];
  incidents: Incident[];
  /** One that ends at `seconds` had not ended. */
  spans: Span[];
  histograms: Histogram[];
  startupSeconds: number[];
  /** Those that were never given their load for a reason other than pressure. */
  loadPodsFailed: number;
  /** `undefined` if there was no bystander. */
  didBystanderSurvive: boolean | undefined;
  /** Why the kubelet's statistics could not be read at all. */
  withoutStatistics: string | undefined;
}

/** A number, or why there is none. */
type Measured = number | string;

const NO_ACCOUNTING = 'its cgroup has no CPU accounting';
const NO_RUNTIME = 'the kubelet reports it only with --runtime-cgroups';

export function tally(recording: Recording): Repeat {
  const { seconds, loadSeconds, samples, incidents, spans, histograms } = recording;
  const measured = { ...harmIn(recording), ...usageIn(recording) };
  const [figures, notMeasured]: [Repeat['figures'], Repeat['notMeasured']] = [{}, {}];
  for (const name of Object.keys(FIGURES) as FigureName[]) {
    const value = measured[name]!;
    figures[name] = typeof value === 'number' ? Math.round(value * 1000) / 1000 : null;
    if (typeof value === 'string') notMeasured[name] = value;
  }
  const timeline = [{ type: 'Load', from: 0, to: loadSeconds }, ...spans];
  return {
    seconds,
    figures,
    notMeasured,
    samples: samples.toSorted((a, b) => a.at - b.at),
    incidents: incidents.toSorted((a, b) => a.at - b.at),
    spans: timeline,
    histograms,
  };
}

function harmIn(recording: Recording): Partial<Record<FigureName, Measured>> {
  const { incidents, spans, seconds, loadSeconds, didBystanderSurvive, withoutStatistics } = recording;
  const count = (wanted: Incident['type'], role?: string): number =>
    incidents.filter((each) => each.type === wanted && (role === undefined || each.role === role)).length;
  const time = (type: RegExp): number => lengthOf(spans.filter((span) => type.test(span.type)));
  const lastEnd = Math.max(loadSeconds, ...spans.map(({ to }) => to));
  const isLost = spans.some(({ type, to }) => to >= seconds && (type === 'NotReady' || type === 'Unresponsive'));
  // A kubelet that has gone silent reports no kill, so its zeros prove nothing.
  const seen = (figure: Measured): Measured => (isLost && figure === 0 ? 'the node stopped reporting' : figure);
  return {
    nodeLost: Number(isLost),
    loadPodsFailed: isLost ? 'the node stopped reporting' : recording.loadPodsFailed,
    oomKills: seen(count('oom-kill')),
    evictions: seen(count('eviction')),
    rejections: count('rejection'),
    otherPodsLost: seen(count('eviction', 'other')),
    bystanderLost: didBystanderSurvive === undefined ? NO_BYSTANDER : seen(Number(!didBystanderSurvive)),
    kubeletRestarts: recording.samples.some((each) => each.kubeletMemory)
      ? seen(count('kubelet-restart'))
      : (withoutStatistics ?? "the kubelet's metrics could not be read"),
    unresponsiveSeconds: withoutStatistics ?? time(/^Unresponsive$/),
    notReadySeconds: time(/^NotReady$/),
    pressureSeconds: time(/Pressure$/),
    recoverySeconds: spans.some(({ to }) => to >= seconds)
      ? 'the node had not recovered when the run ended'
      : lastEnd - loadSeconds,
  };
}

/** Where spans overlap, the time counts once. */
function lengthOf(spans: readonly Span[]): number {
  let [total, reached] = [0, 0];
  for (const { from, to } of spans.toSorted((a, b) => a.from - b.from)) {
    total += Math.max(0, to - Math.max(from, reached));
    reached = Math.max(reached, to);
  }
  return total;
}

function usageIn({
  samples,
  startupSeconds,
  loadSeconds,
  withoutStatistics,
}: Recording): Partial<Record<FigureName, Measured>> {
  const over = (series: keyof Sample, reduce: (values: number[]) => number, chosen = samples): Measured => {
    const values = chosen.flatMap((sample) => sample[series] ?? []);
    if (values.length > 0) return reduce(values);
    if (withoutStatistics) return withoutStatistics;
    if (series.startsWith('runtime')) return samples.some((each) => each.runtimeMemory) ? NO_ACCOUNTING : NO_RUNTIME;
    return /^(disk|pids)/.test(series) ? 'it is read only under a disk or PID load' : 'the kubelet did not report it';
  };
  const least = (values: number[]): number => Math.min(...values);
  const most = (values: number[]): number => Math.max(...values);
  const mean = (values: number[]): number => values.reduce((total, value) => total + value) / values.length;
  const underLoad = samples.filter(({ at }) => at <= loadSeconds);
  const startup = (share: number): Measured => percentile(startupSeconds, share) ?? 'no load pod was seen to start';
  return {
    lowestMemoryAvailable: over('memoryAvailable', least),
    lowestDiskAvailable: over('diskAvailable', least),
    lowestPidsAvailable: over('pidsAvailable', least),
    peakCpuCores: over('cpuCores', most),
    podStartupP50: startup(0.5),
    podStartupP90: startup(0.9),
    podStartupP99: startup(0.99),
    kubeletCpuCores: over('kubeletCores', mean, underLoad),
    kubeletMemory: over('kubeletMemory', most),
    runtimeCpuCores: over('runtimeCores', mean, underLoad),
    runtimeMemory: over('runtimeMemory', most),
  };
}
