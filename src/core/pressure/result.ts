// What `pressure run` stores. Files of this version have to open in every later release.
import * as z from 'zod';
import { isObject, parseJson, type JsonObject } from '../values/json.ts';

export const RESULT_HEADER = { kind: 'PressureResult', version: 1 } as const;
const LOAD_KINDS = ['memory', 'cpu', 'disk', 'pids'] as const;

const amounts = z.record(z.string(), z.string());

const load = z.object({
  kind: z.enum(LOAD_KINDS),
  /** As it was asked for. */
  size: z.string(),
  /** On each node: bytes, cores or processes. */
  amount: z.number().positive(),
  pods: z.int().positive(),
  rampSeconds: z.number().nonnegative(),
  durationSeconds: z.number().nonnegative(),
  repeats: z.int().positive(),
});

/** Times are in seconds from the start of a repeat. What a kubelet did not report is absent. */
const sample = z.object({
  at: z.number(),
  memoryAvailable: z.number().optional(),
  diskAvailable: z.number().optional(),
  pidsAvailable: z.number().optional(),
  cpuCores: z.number().optional(),
  kubeletCores: z.number().optional(),
  kubeletMemory: z.number().optional(),
  runtimeCores: z.number().optional(),
  runtimeMemory: z.number().optional(),
});

const incident = z.object({
  at: z.number(),
  type: z.enum(['eviction', 'oom-kill', 'rejection', 'kubelet-restart']),
  /** `namespace/name`. */
  pod: z.string().optional(),
  role: z.enum(['load', 'bystander', 'other']).optional(),
  /** Of an eviction, such as `memory.available`. */
  signal: z.string().optional(),
});

/** `type` is `Load`, `NotReady`, `Unresponsive`, or a condition such as `MemoryPressure`. */
const span = z.object({ type: z.string(), from: z.number(), to: z.number() });

/** In seconds. The percentiles are estimated from the kubelet's buckets. */
const histogram = z.object({
  name: z.string(),
  operation: z.string().optional(),
  count: z.number(),
  sum: z.number(),
  p50: z.number(),
  p90: z.number(),
  p99: z.number(),
});

const repeat = z.object({
  seconds: z.number(),
  /** Null for what could not be measured, and `notMeasured` says why. */
  figures: z.record(z.string(), z.number().nullable()),
  notMeasured: z.record(z.string(), z.string()),
  samples: z.array(sample),
  incidents: z.array(incident),
  spans: z.array(span),
  histograms: z.array(histogram),
  /** Conditions that the kubelet still held, with their cause gone, when the repeat ended. Their spans stop there. */
  stillHeld: z.array(z.string()).optional(),
});

const node = z.object({
  name: z.string(),
  /** The versions of its kubelet, runtime, kernel and image, and its architecture. */
  software: amounts,
  /** In bytes, cores and processes. */
  capacity: z.object({ memory: z.number(), cpu: z.number(), disk: z.number().optional(), pids: z.number().optional() }),
  allocatable: amounts,
  /** From `/configz`, without secrets. Null if that could not be read. */
  kubeletConfig: (z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>).nullable(),
  /** The revisions that nodetailor had put on it: a hash of each, by profile. */
  profiles: amounts,
  repeats: z.array(repeat).min(1),
});

const resultSchema = z.object({
  kind: z.literal(RESULT_HEADER.kind),
  version: z.literal(RESULT_HEADER.version),
  startedAt: z.string(),
  context: z.string(),
  load,
  nodes: z.array(node).min(1),
});

export type PressureResult = z.infer<typeof resultSchema>;
export type Load = z.infer<typeof load>;
export type LoadKind = Load['kind'];
export type NodeResult = z.infer<typeof node>;
export type Repeat = z.infer<typeof repeat>;
export type Sample = z.infer<typeof sample>;
export type Incident = z.infer<typeof incident>;
export type Span = z.infer<typeof span>;
export type Histogram = z.infer<typeof histogram>;

/** The result, or what is wrong with the text. */
export function parseResult(text: string): PressureResult | string {
  const value = parseJson(text);
  if (value === undefined) return 'is not JSON, or is cut short';
  if (!isObject(value) || value.kind !== RESULT_HEADER.kind) return 'is not a result of "pressure run"';
  if (typeof value.version === 'number' && value.version > RESULT_HEADER.version) {
    return `has format ${value.version}, which needs a newer nodetailor`;
  }
  const { data, error } = resultSchema.safeParse(value);
  return data ?? `is damaged at ${error.issues[0]!.path.join('.')}`;
}
