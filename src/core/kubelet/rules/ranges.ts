// Rules about one field at a time: ranges and fixed choices.
import { MILLISECOND, SECOND } from '../../values/duration.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, notOneOf, type Finding, type Rule } from './finding.ts';

const NUMBER_RANGES: Record<string, [lowest: number, highest?: number]> = {
  containerLogMaxFiles: [2],
  containerLogMaxWorkers: [1],
  eventBurst: [0],
  eventRecordQPS: [0],
  healthzPort: [0, 65535],
  imageGCHighThresholdPercent: [0, 100],
  imageGCLowThresholdPercent: [0, 100],
  iptablesDropBit: [0, 31],
  iptablesMasqueradeBit: [0, 31],
  kubeAPIBurst: [0],
  kubeAPIQPS: [0],
  'logging.verbosity': [0, 2 ** 31 - 1],
  maxOpenFiles: [0],
  maxParallelImagePulls: [1],
  maxPods: [0],
  nodeLeaseDurationSeconds: [1],
  nodeStatusMaxImages: [-1],
  oomScoreAdj: [-1000, 1000],
  podsPerCore: [0],
  port: [1, 65535],
  readOnlyPort: [0, 65535],
  registryBurst: [0],
  registryPullQPS: [0],
  'tracing.samplingRatePerMillion': [0, 1_000_000],
};

const DURATION_RANGES: Record<string, [wanted: string, lowest: bigint, highest?: bigint]> = {
  '--minimum-container-ttl-duration': ['zero or more', 0n],
  containerLogMonitorInterval: ['3s or more', 3n * SECOND],
  cpuCFSQuotaPeriod: ['from 1ms to 1s', MILLISECOND, SECOND],
  // The kubelet rounds this one down to milliseconds first.
  'crashLoopBackOff.maxContainerRestartPeriod': ['from 1s to 5m', SECOND, 300n * SECOND + MILLISECOND - 1n],
  imageMaximumGCAge: ['zero or more', 0n],
  'logging.flushFrequency': ['more than zero', 1n],
  runtimeRequestTimeout: ['more than zero', 1n],
  syncFrequency: ['more than zero', 1n],
};

export const CHOICES: Readonly<Record<string, readonly string[]>> = {
  'authorization.mode': ['Webhook', 'AlwaysAllow'],
  configMapAndSecretChangeDetectionStrategy: ['Watch', 'Cache', 'Get'],
  cpuManagerPolicy: ['none', 'static'],
  hairpinMode: ['promiscuous-bridge', 'hairpin-veth', 'none'],
  'logging.format': ['text', 'json'],
  memoryManagerPolicy: ['None', 'Static'],
  memoryReservationPolicy: ['None', 'TieredReservation'],
  topologyManagerPolicy: ['none', 'best-effort', 'restricted', 'single-numa-node'],
  topologyManagerScope: ['container', 'pod'],
};

const FEWEST_OPEN_FILES = 1024;
const OPEN_FILES_AT_START = 10;

function* numbers(settings: Settings): Iterable<Finding> {
  for (const [name, [lowest, highest]] of Object.entries(NUMBER_RANGES)) {
    const value = settings.get(name);
    if (typeof value !== 'number' || (value >= lowest && value <= (highest ?? Infinity))) continue;
    const wanted = highest === undefined ? `${lowest} or more` : `from ${lowest} to ${highest}`;
    yield invalid(name, value, `but must be ${wanted}`, `Write a number that is ${wanted}.`);
  }
}

function* durations(settings: Settings): Iterable<Finding> {
  for (const [name, [wanted, lowest, highest]] of Object.entries(DURATION_RANGES)) {
    if (!settings.has(name)) continue;
    const value = settings.duration(name);
    if (value >= lowest && (highest === undefined || value <= highest)) continue;
    yield invalid(name, settings.text(name), `but must be ${wanted}`, `Write a duration that is ${wanted}.`);
  }
}

function* choices(settings: Settings): Iterable<Finding> {
  for (const [name, allowed] of Object.entries(CHOICES)) {
    if (name === 'memoryManagerPolicy' && !settings.gate('MemoryManager')) continue;
    const value = settings.get(name);
    if (typeof value === 'string' && !allowed.includes(value)) yield notOneOf(name, value, allowed);
  }
}

function* apiBurst(settings: Settings): Iterable<Finding> {
  if (settings.number('kubeAPIQPS') <= 0 || settings.number('kubeAPIBurst') !== 0) return;
  const message = 'kubeAPIBurst is 0 while kubeAPIQPS sets a limit, so no request could be sent.';
  yield finding('conflicting-settings', ['kubeAPIBurst'], message, 'Set kubeAPIBurst to 1 or more.');
}

function* openFiles(settings: Settings): Iterable<Finding> {
  const limit = settings.number('maxOpenFiles');
  if (limit < 0 || limit >= FEWEST_OPEN_FILES) return;
  const message = `maxOpenFiles is ${limit}, so the kubelet fails as soon as it needs more files and sockets than that.`;
  yield finding(
    limit < OPEN_FILES_AT_START ? 'invalid-value' : 'needs-attention',
    ['maxOpenFiles'],
    message,
    'Remove it: the default is 1000000.',
  );
}

export const rangeRules: Rule[] = [numbers, durations, choices, apiBurst, openFiles];
