// Rules for reserved resources.
import { CPU_LIST_FIX, cpusIn, formatCpuSet, parseCpuSet } from '../../values/cpu-set.ts';
import { formatPath } from '../../values/json.ts';
import { wholeCores } from '../../values/machine.ts';
import { formatCount, formatMebibytes, ONE, parseQuantity, type Nanos } from '../../values/quantity.ts';
import { chooseFrom, show } from '../../values/wording.ts';
import { QUANTITY_FIX } from '../decode.ts';
import { reservedCpu, reservedMemory, sum, type Term } from '../reservations.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, type Finding, type Rule } from './finding.ts';
import { suspiciousCpuAmount, suspiciousSize } from './sizes.ts';

const RESOURCES = ['cpu', 'memory', 'ephemeral-storage', 'pid'];

function* amounts(settings: Settings): Iterable<Finding> {
  const reservedCpus = settings.text('reservedSystemCPUs');
  for (const field of ['kubeReserved', 'systemReserved']) {
    for (const [resource, text] of Object.entries(settings.map(field))) {
      const path = [field, resource];
      if (!RESOURCES.includes(resource)) {
        yield finding(
          'invalid-value',
          [path],
          `The kubelet cannot reserve ${show(resource)}.`,
          chooseFrom(resource, RESOURCES),
        );
      } else if (resource === 'cpu' && reservedCpus !== '') {
        const message = `${field}.cpu has no effect: reservedSystemCPUs reserves whole CPUs in its place.`;
        yield finding('reserved-cpu-overridden', [path], message, 'Remove one of the two.');
      } else if ((parseQuantity(text) ?? -1n) < 0n) {
        yield invalid(path, text, 'which is not a quantity of zero or more', QUANTITY_FIX);
      } else if (resource === 'memory' || resource === 'ephemeral-storage') {
        yield* suspiciousSize(path, text);
      } else if (resource === 'cpu' && settings.machine.cpus === undefined) {
        yield* suspiciousCpuAmount(path, text);
      }
    }
  }
}

function* qosReservations(settings: Settings): Iterable<Finding> {
  for (const [resource, text] of Object.entries(settings.map('qosReserved'))) {
    const path = ['qosReserved', resource];
    const percent = Number(/^([+-]?\d+)%+$/.exec(text)?.[1]);
    if (resource !== 'memory') {
      yield finding(
        'invalid-value',
        [path],
        `qosReserved cannot reserve ${show(resource)}.`,
        'Only memory is supported.',
      );
    } else if (!(percent >= 0 && percent <= 100)) {
      yield invalid(path, text, 'which is not a whole percentage from 0 to 100', 'Write a share such as 50%.');
    } else if (!settings.gate('QOSReserved')) {
      const message = 'qosReserved does nothing while the feature gate QOSReserved is off.';
      yield finding('ignored-value', [path], message, 'Set the gate QOSReserved to true, or remove the setting.');
    }
  }
}

function* reservedCpuSet(settings: Settings): Iterable<Finding> {
  const field = 'reservedSystemCPUs';
  const { machine } = settings;
  const reserved = parseCpuSet(settings.text(field));
  if (reserved === undefined) {
    yield invalid(field, settings.text(field), 'which is not a list of CPUs', CPU_LIST_FIX);
    return;
  }
  const absent = reserved & ~(machine.cpus ?? reserved);
  if (absent !== 0n) {
    const message = `${field} names CPU ${formatCpuSet(absent)}, but the machine has only ${formatCpuSet(machine.cpus!)}.`;
    yield finding('not-on-machine', [field], message, 'Reserve CPUs that the machine has.');
  }
  const whole = wholeCores(reserved, machine);
  if (whole !== reserved) {
    const message = `CPU ${formatCpuSet(whole & ~reserved)} shares a core with the reserved CPU ${formatCpuSet(reserved)}, yet goes to pods.`;
    yield finding('split-core', [field], message, `Reserve whole cores: "${formatCpuSet(whole)}".`);
  }
}

/** The memory terms that count against allocatable, which one flag can narrow. */
export function memoryTerms(settings: Settings): Term[] | undefined {
  const { evictionHard: _evictionHard, ...withoutThresholds } = settings.effective.config;
  const config = settings.isOn('--experimental-allocatable-ignore-eviction')
    ? withoutThresholds
    : settings.effective.config;
  return reservedMemory(config, settings.machine.memory);
}

export function describeSum(terms: readonly Term[], format: (amount: Nanos) => string): string {
  if (terms.length === 0) return '0';
  const parts = terms.map(({ path, amount }) => `${format(amount)} (${formatPath(path)})`);
  return terms.length === 1 ? parts[0]! : `${parts.join(' + ')} = ${format(sum(terms))}`;
}

function* capacity(settings: Settings): Iterable<Finding> {
  const { cpus, memory, hugePages = 0n } = settings.machine;
  if (cpus !== undefined) {
    yield* fits('CPU', reservedCpu(settings.effective.config), BigInt(cpusIn(cpus).length) * ONE, formatCount);
  }
  if (memory !== undefined) {
    yield* fits(
      'memory',
      memoryTerms(settings),
      memory - hugePages,
      formatMebibytes,
      hugePages > 0n ? ' beside its huge pages' : '',
    );
  }
}

function* fits(
  resource: string,
  terms: Term[] | undefined,
  available: Nanos,
  format: (amount: Nanos) => string,
  qualifier = '',
): Iterable<Finding> {
  if (!terms || sum(terms) * 2n <= available) return;
  const largestFirst = terms.toSorted((a, b) => Number(b.amount - a.amount)).map(({ path }) => path);
  const [code, comparison] =
    sum(terms) > available
      ? (['reservation-exceeds-capacity', 'exceeds the'] as const)
      : (['large-reservation', 'is over half of the'] as const);
  const message = `Reserved ${resource} of ${describeSum(terms, format)} ${comparison} machine's capacity of ${format(available)}${qualifier}.`;
  yield finding(code, largestFirst, message, 'Reserve less, or use a larger machine.');
}

export const reservationRules: Rule[] = [amounts, qosReservations, reservedCpuSet, capacity];
