// Sets of CPUs, and their list and mask notations.

/** A set of CPUs: bit n stands for CPU n. Use `|`, `&` and `& ~` for union, intersection and difference. */
export type CpuSet = bigint;

/** Linux supports no more, and the limit keeps a range such as `0-9999999999` from being expanded. */
export const HIGHEST_CPU = 8191;

export const CPU_LIST_FIX = `Write CPU numbers from 0 to ${HIGHEST_CPU} and rising ranges, with commas and no blanks: "0-3,8".`;

/** Reads a list such as `0-3,8`. The empty text is the empty set. */
export function parseCpuSet(text: string): CpuSet | undefined {
  if (text === '') return 0n;
  let set = 0n;
  for (const item of text.split(',')) {
    const match = /^\+?(\d+)(?:-\+?(\d+))?$/.exec(item);
    if (!match) return undefined;
    const first = Number(match[1]);
    const last = Number(match[2] ?? match[1]);
    if (first > last || last > HIGHEST_CPU) return undefined;
    set |= firstCpus(last - first + 1) << BigInt(first);
  }
  return set;
}

export function firstCpus(count: number): CpuSet {
  return (1n << BigInt(count)) - 1n;
}

export function union(sets: readonly CpuSet[]): CpuSet {
  return sets.reduce((all, set) => all | set, 0n);
}

export function cpusIn(set: CpuSet): number[] {
  const bits = set.toString(2);
  const cpus: number[] = [];
  for (let cpu = 0; cpu < bits.length; cpu++) {
    if (bits[bits.length - 1 - cpu] === '1') cpus.push(cpu);
  }
  return cpus;
}

/** The shortest list: rising, with neighbours joined into ranges. */
export function formatCpuSet(set: CpuSet): string {
  const ranges: [number, number][] = [];
  for (const cpu of cpusIn(set)) {
    const last = ranges.at(-1);
    if (last?.[1] === cpu - 1) last[1] = cpu;
    else ranges.push([cpu, cpu]);
  }
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}

/** The kernel's mask notation: 32-bit words in hex, the highest first. */
export function formatCpuMask(set: CpuSet): string {
  const digits = set.toString(16);
  return digits.padStart(Math.ceil(digits.length / 8) * 8, '0').replace(/.{8}(?!$)/g, '$&,');
}
