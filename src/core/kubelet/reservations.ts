// The arithmetic of reserved resources and eviction thresholds.
import { cpusIn, parseCpuSet } from '../values/cpu-set.ts';
import { parseGoFloat } from '../values/go-syntax.ts';
import { getAt, type JsonObject } from '../values/json.ts';
import { ONE, parseQuantity, type Nanos } from '../values/quantity.ts';

/** One of the amounts that the kubelet keeps from pods. */
export interface Term {
  path: [field: string, key: string] | [field: string];
  amount: Nanos;
}

/** A threshold such as `10%` as a share of 1, in the single precision that the kubelet uses. */
export function parsePercentage(text: string): number | undefined {
  const percent = parseGoFloat(text.replace(/(?<!%)%+$/, ''));
  if (percent === undefined) return undefined;
  const overflows = Number.isFinite(percent) && !Number.isFinite(Math.fround(percent));
  return overflows ? undefined : Math.fround(Math.fround(percent) / 100);
}

/** Exactly these two spellings switch a threshold off. */
export function isSwitchedOff(threshold: string): boolean {
  return threshold === '0%' || threshold === '100%';
}

/** A threshold as an amount; `undefined` if it is malformed, or a share of an unknown capacity. */
export function thresholdAmount(threshold: string, capacity: Nanos | undefined): Nanos | undefined {
  if (isSwitchedOff(threshold)) return 0n;
  if (!threshold.endsWith('%')) return parseQuantity(threshold);
  const share = parsePercentage(threshold);
  if (share === undefined || !Number.isFinite(share) || capacity === undefined) return undefined;
  return BigInt(Math.trunc(Number(capacity / ONE) * share)) * ONE;
}

export function sum(terms: readonly Term[]): Nanos {
  return terms.reduce((total, term) => total + term.amount, 0n);
}

function termsOf(
  config: JsonObject,
  paths: Term['path'][],
  read: (text: string) => Nanos | undefined,
): Term[] | undefined {
  const terms: Term[] = [];
  for (const path of paths) {
    const text = getAt(config, path);
    if (typeof text !== 'string') continue;
    const amount = read(text);
    if (amount === undefined || amount < 0n) return undefined;
    terms.push({ path, amount });
  }
  return terms;
}

/** The cores kept from pods; `undefined` if a value is malformed. */
export function reservedCpu(config: JsonObject): Term[] | undefined {
  const { reservedSystemCPUs } = config;
  if (typeof reservedSystemCPUs !== 'string' || reservedSystemCPUs === '') {
    return termsOf(
      config,
      [
        ['kubeReserved', 'cpu'],
        ['systemReserved', 'cpu'],
      ],
      parseQuantity,
    );
  }
  const cpus = parseCpuSet(reservedSystemCPUs);
  return cpus === undefined ? undefined : [{ path: ['reservedSystemCPUs'], amount: BigInt(cpusIn(cpus).length) * ONE }];
}

/** The memory kept from pods; `undefined` if a value is malformed or depends on an unknown capacity. */
export function reservedMemory(config: JsonObject, capacity: Nanos | undefined): Term[] | undefined {
  const reservations = termsOf(
    config,
    [
      ['kubeReserved', 'memory'],
      ['systemReserved', 'memory'],
    ],
    parseQuantity,
  );
  const threshold = termsOf(config, [['evictionHard', 'memory.available']], (text) => thresholdAmount(text, capacity));
  return reservations && threshold && [...reservations, ...threshold];
}
