// Fake results of `pressure run`, for tests. Nothing in them was measured.
import { FIGURES, RESOURCES, type FigureName } from '../../src/core/pressure/figures.ts';
import {
  RESULT_HEADER,
  type Load,
  type NodeResult,
  type PressureResult,
  type Repeat,
  type Sample,
} from '../../src/core/pressure/result.ts';
import type { JsonObject } from '../../src/core/values/json.ts';

export const MI = 2 ** 20;
export const GI = 2 ** 30;

export type FakeFigures = Partial<Record<FigureName, number | null>>;

export interface FakeResultOptions {
  /** One entry for each repeat, laid over the figures of a calm one. Null is "not measured". */
  figures?: FakeFigures[];
  /** One entry for each repeat, for its other fields: samples, incidents, spans and so on. */
  repeats?: Partial<Omit<Repeat, 'figures'>>[];
  /** Replaces the default, which has only a hard memory threshold of 100Mi. */
  kubeletConfig?: JsonObject | null;
  load?: Partial<Load>;
  /** One entry for each node. By default there is one, `worker-1`. */
  nodes?: Partial<NodeResult>[];
  context?: string;
  startedAt?: string;
}

const CAPACITY = { memory: 8 * GI, cpu: 4, disk: 100 * GI, pids: 32768 };

const CALM_FIGURES: FakeFigures = {
  lowestMemoryAvailable: 2 * GI,
  lowestDiskAvailable: 60 * GI,
  lowestPidsAvailable: 30000,
  peakCpuCores: 1,
  podStartupP50: 1,
  podStartupP90: 1.5,
  podStartupP99: 2,
  kubeletCpuCores: 0.05,
  kubeletMemory: 90 * MI,
  runtimeCpuCores: 0.03,
  runtimeMemory: 60 * MI,
};

/** Every 10 s. The load's own resource is used up along the ramp, and is free again after the load. */
function fakeSamples(load: Load, figures: Repeat['figures'], seconds: number): Sample[] {
  const idle = { memoryAvailable: 7 * GI, diskAvailable: 80 * GI, pidsAvailable: 32000, cpuCores: 0.2 };
  const series = RESOURCES[load.kind].series as keyof typeof idle;
  const extreme = figures[RESOURCES[load.kind].headroom ?? 'peakCpuCores'] ?? idle[series];
  return Array.from({ length: Math.floor(seconds / 10) + 1 }, (_, index) => {
    const at = index * 10;
    const share = at > load.durationSeconds ? 0 : Math.min(1, at / Math.max(1, load.rampSeconds));
    return { at, ...idle, [series]: idle[series] + share * (extreme - idle[series]) };
  });
}

function fakeRepeat(load: Load, given: FakeFigures = {}, fields: Partial<Repeat> = {}): Repeat {
  const zeros = Object.fromEntries(Object.keys(FIGURES).map((name) => [name, 0]));
  const figures: Repeat['figures'] = { ...zeros, ...CALM_FIGURES, ...given };
  const missing = Object.keys(figures).filter((name) => figures[name] === null);
  const seconds = fields.seconds ?? load.durationSeconds + 20;
  return {
    seconds,
    figures,
    notMeasured: Object.fromEntries(missing.map((name) => [name, 'the kubelet did not report it'])),
    samples: fakeSamples(load, figures, seconds),
    incidents: [],
    spans: [{ type: 'Load', from: 0, to: load.durationSeconds }],
    histograms: [{ name: 'kubelet_pod_start_duration_seconds', count: 4, sum: 4.4, p50: 1, p90: 1.5, p99: 2 }],
    ...fields,
  };
}

/** By default, three repeats of a memory load that one node bears without any pressure. */
export function fakeResult(options: FakeResultOptions = {}): PressureResult {
  const { figures = [], repeats = [], nodes = [{}] } = options;
  const { kubeletConfig = { evictionHard: { 'memory.available': '100Mi' } } } = options;
  const count = Math.max(figures.length, repeats.length) || (options.load?.repeats ?? 3);
  const load: Load = {
    kind: 'memory',
    size: '100%',
    amount: CAPACITY[options.load?.kind ?? 'memory'],
    pods: 4,
    rampSeconds: 60,
    durationSeconds: 120,
    repeats: count,
    ...options.load,
  };
  return {
    ...RESULT_HEADER,
    startedAt: options.startedAt ?? '2026-01-15T09:30:00.000Z',
    context: options.context ?? 'fake-cluster',
    load,
    nodes: nodes.map((node, position) => ({
      name: `worker-${position + 1}`,
      software: { kubelet: 'v1.34.3', runtime: 'containerd://2.1.4' },
      capacity: { ...CAPACITY },
      allocatable: { cpu: '4', memory: '8092Mi', pods: '110' },
      kubeletConfig,
      profiles: {},
      repeats: Array.from({ length: count }, (_, index) => fakeRepeat(load, figures[index], repeats[index])),
      ...node,
    })),
  };
}

/** A result with `text` in every string that a cluster or a user can choose. */
export function fakeResultNamed(text: string): PressureResult {
  const repeat: Partial<Repeat> = {
    notMeasured: { podStartupP90: text },
    incidents: [{ at: 50, type: 'eviction', pod: text, signal: text }],
    spans: [{ type: text, from: 40, to: 90 }],
    histograms: [{ name: text, operation: text, count: 1, sum: 1, p50: 1, p90: 1, p99: 1 }],
  };
  return fakeResult({
    context: text,
    startedAt: text,
    load: { size: text },
    kubeletConfig: { [text]: text, evictionHard: { 'memory.available': text } },
    nodes: [{ name: text, software: { [text]: text }, profiles: { [text]: text } }, { name: 'worker-2' }],
    figures: [{ evictions: 1, podStartupP90: null }],
    repeats: [repeat],
  });
}
