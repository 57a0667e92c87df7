// The CPU, topology and memory managers.
import { parseGoBool } from '../../values/go-syntax.ts';
import { own, type Path } from '../../values/json.ts';
import {
  formatBytes,
  formatMebibytes,
  isIntegerSpelling,
  ONE,
  parseQuantity,
  type Nanos,
} from '../../values/quantity.ts';
import { formatVersion } from '../../values/version.ts';
import { chooseFrom, plural, show } from '../../values/wording.ts';
import type { OptionStage } from '../behaviours.ts';
import { isMemoryResource } from '../flag-values.ts';
import { reservedCpu, sum } from '../reservations.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, needsGate, type Finding, type Rule } from './finding.ts';
import { describeSum, memoryTerms } from './reservations.ts';

const CPU_OPTIONS = 'cpuManagerPolicyOptions';
const TOPOLOGY_OPTIONS = 'topologyManagerPolicyOptions';
const NUMA_LIMIT_OPTION = 'max-allowable-numa-nodes';
const DEFAULT_NUMA_LIMIT = 8;

const EXCLUSIVE_CPU_OPTIONS = [
  ['full-pcpus-only', 'distribute-cpus-across-cores'],
  ['distribute-cpus-across-numa', 'distribute-cpus-across-cores'],
  ['prefer-align-cpus-by-uncorecache', 'distribute-cpus-across-cores'],
  ['prefer-align-cpus-by-uncorecache', 'distribute-cpus-across-numa'],
] as const;

function* policyOptions(
  settings: Settings,
  field: string,
  gatePrefix: string,
  stages: Readonly<Record<string, OptionStage>>,
): Iterable<Finding> {
  for (const [option, text] of Object.entries(settings.map(field))) {
    const path = [field, option];
    const stage = own(stages, option);
    if (stage === undefined) {
      const message = `Kubelet ${formatVersion(settings.release.known)} has no option ${show(option)} in ${field}.`;
      const unknown = finding('invalid-value', [path], message, chooseFrom(option, Object.keys(stages)));
      yield settings.release.version > settings.release.known ? { ...unknown, warnOnly: true } : unknown;
      continue;
    }
    const gate = `${gatePrefix}${stage === 'alpha' ? 'Alpha' : 'Beta'}Options`;
    if (stage !== 'stable' && !settings.gate(gate)) yield needsGate(path, gate, `The ${stage} option ${option}`);

    if (option !== NUMA_LIMIT_OPTION) {
      if (parseGoBool(text) === undefined) {
        yield invalid(path, text, 'which is not a boolean', 'Write "true" or "false".');
      }
    } else if (!/^\+?\d+$/.test(text) || Number(text) < DEFAULT_NUMA_LIMIT) {
      yield invalid(
        path,
        text,
        `but must be ${DEFAULT_NUMA_LIMIT} or more`,
        'Write a quoted whole number, such as "16".',
      );
    }
  }
}

function* cpuManager(settings: Settings): Iterable<Finding> {
  const policy = settings.text('cpuManagerPolicy');
  const options = settings.map(CPU_OPTIONS);
  if (policy === 'none' && Object.keys(options).length > 0) {
    const message = `${CPU_OPTIONS} is set, but the CPU manager policy is none.`;
    yield finding(
      'conflicting-settings',
      [CPU_OPTIONS],
      message,
      'Set cpuManagerPolicy: static, or remove the options.',
    );
  }
  if (policy !== 'static') return;

  const reserved = reservedCpu(settings.effective.config);
  if (reserved && sum(reserved) === 0n) {
    const fix = 'Set reservedSystemCPUs, or a cpu above zero in kubeReserved or systemReserved.';
    yield finding(
      'missing-setting',
      ['cpuManagerPolicy'],
      'The static CPU manager policy needs some reserved CPU.',
      fix,
    );
  }

  yield* policyOptions(settings, CPU_OPTIONS, 'CPUManagerPolicy', settings.release.behaviours.cpuManagerOptions);
  const isOn = (option: string): boolean => parseGoBool(own(options, option) ?? '') === true;
  for (const [first, second] of EXCLUSIVE_CPU_OPTIONS) {
    if (!isOn(first) || !isOn(second)) continue;
    yield finding(
      'conflicting-settings',
      [[CPU_OPTIONS, second]],
      `${first} and ${second} exclude each other.`,
      'Keep one of them.',
    );
  }
  if (isOn('align-by-socket') && settings.text('topologyManagerPolicy') === 'single-numa-node') {
    const message = 'align-by-socket cannot be used with the topology manager policy single-numa-node.';
    yield finding(
      'conflicting-settings',
      [[CPU_OPTIONS, 'align-by-socket']],
      message,
      'Remove the option, or use the policy restricted.',
    );
  }
}

function* topologyManager(settings: Settings): Iterable<Finding> {
  const options = settings.map(TOPOLOGY_OPTIONS);
  if (settings.text('topologyManagerPolicy') === 'none') {
    if (Object.keys(options).length === 0) return;
    const message = `${TOPOLOGY_OPTIONS} does nothing while the topology manager policy is none.`;
    yield finding('ignored-value', [TOPOLOGY_OPTIONS], message, 'Set topologyManagerPolicy, or remove the options.');
    return;
  }
  yield* policyOptions(
    settings,
    TOPOLOGY_OPTIONS,
    'TopologyManagerPolicy',
    settings.release.behaviours.topologyManagerOptions,
  );

  const nodes = settings.machine.numa?.length ?? 0;
  const limit = Number(options[NUMA_LIMIT_OPTION] ?? DEFAULT_NUMA_LIMIT);
  if (nodes > limit) {
    const message = `The topology manager handles ${limit} NUMA nodes, but the machine has ${nodes}.`;
    const fix = `Set the option ${NUMA_LIMIT_OPTION} to "${nodes}" (from 1.31), or use the policy none.`;
    yield finding('conflicting-settings', ['topologyManagerPolicy'], message, fix);
  }
}

type Reservation = { numaNode?: number; limits?: Record<string, string> };

interface Limit {
  path: Path;
  node: number;
  resource: string;
  text: string;
  size: Nanos;
}

function limitsOf(settings: Settings): Limit[] {
  return settings.items<Reservation>('reservedMemory').flatMap(([index, { numaNode = 0, limits = {} }]) =>
    Object.entries(limits).map(([resource, text]) => ({
      path: ['reservedMemory', index, 'limits', resource],
      node: numaNode,
      resource,
      text,
      size: parseQuantity(text) ?? 0n,
    })),
  );
}

function* memoryLimits(settings: Settings): Iterable<Finding> {
  const seen = new Set<string>();
  for (const { path, node, resource, text, size } of limitsOf(settings)) {
    if (!isMemoryResource(resource)) {
      yield finding(
        'invalid-value',
        [path],
        `reservedMemory cannot reserve ${show(resource)}.`,
        'Use memory or hugepages-<size>.',
      );
    }
    if (size === 0n) yield invalid(path, text, 'but may not be zero', 'Give an amount, or remove the entry.');
    if (seen.has(`${node} ${resource}`)) {
      yield finding(
        'invalid-value',
        [path],
        `reservedMemory sets ${resource} twice for NUMA node ${node}.`,
        'Keep one of the two.',
      );
    }
    seen.add(`${node} ${resource}`);
  }
}

function* staticMemoryLimits(settings: Settings): Iterable<Finding> {
  const nodes = settings.machine.numa?.length;
  for (const [index, { numaNode = 0 }] of settings.items<Reservation>('reservedMemory')) {
    if (numaNode >= 0 && numaNode < (nodes ?? Infinity)) continue;
    const has = nodes === undefined ? 'no machine has that' : `the machine has ${plural(nodes, 'node')}`;
    const message = `reservedMemory names NUMA node ${numaNode}, but ${has}.`;
    yield finding('not-on-machine', [['reservedMemory', index, 'numaNode']], message, 'NUMA nodes count from 0.');
  }
  for (const { path, resource, text, size } of limitsOf(settings)) {
    if (resource.startsWith('hugepages-')) {
      const message = `reservedMemory sets ${resource}, but the kubelet reserves no huge pages, so the totals cannot match.`;
      yield finding('reserved-memory-mismatch', [path], message, 'Remove it.');
    } else if (!isIntegerSpelling(text)) {
      const fix = size % ONE === 0n ? `Write ${formatBytes(size)}.` : 'Write a whole number of bytes.';
      yield invalid(path, text, 'which the memory manager cannot read as a whole number', fix);
    }
  }
}

function* memoryManager(settings: Settings): Iterable<Finding> {
  if (settings.text('memoryManagerPolicy') !== 'Static') return;
  if (!settings.gate('MemoryManager')) {
    const message = 'memoryManagerPolicy does nothing while the feature gate MemoryManager is off.';
    yield finding('ignored-value', ['memoryManagerPolicy'], message, 'Set the gate to true, or remove the policy.');
    return;
  }
  yield* staticMemoryLimits(settings);

  const about = ['reservedMemory', 'memoryManagerPolicy'];
  const memory = limitsOf(settings).filter(({ resource }) => resource === 'memory');
  const given = memory.reduce((total, { size }) => total + size, 0n);
  const terms = memoryTerms(settings);
  if (terms && sum(terms) !== given) {
    const needed = formatMebibytes(sum(terms));
    const message = `reservedMemory must add up to ${describeSum(terms, formatMebibytes)}, but adds up to ${formatMebibytes(given)}.`;
    yield finding(
      'reserved-memory-mismatch',
      about,
      message,
      `Write reservedMemory: [{numaNode: 0, limits: {memory: ${needed}}}].`,
    );
  } else if (given <= 0n) {
    const fix = 'Reserve an amount (not a percentage) of memory, and repeat the total in reservedMemory.';
    yield finding('missing-setting', about, 'The Static memory manager policy needs some reserved memory.', fix);
  } else if (!terms && settings.map('evictionHard')['memory.available']?.endsWith('%')) {
    const message =
      'reservedMemory cannot be checked, because the hard memory threshold is a share of an unknown capacity.';
    yield finding(
      'needs-attention',
      about,
      message,
      'Give the threshold as an amount: the total must match to the byte.',
    );
  }
}

export const managerRules: Rule[] = [cpuManager, topologyManager, memoryLimits, memoryManager];
