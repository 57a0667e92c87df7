// What kernel arguments do to a machine's CPUs and memory.
import type { Located } from '../formats/located.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { firstCpus, HIGHEST_CPU, union, type CpuSet } from '../values/cpu-set.ts';
import type { Position } from '../values/diagnostic.ts';
import { pageSizeNamed, parsePageCounts, type Page } from '../values/huge-pages.ts';
import type { Path } from '../values/json.ts';
import { parseArgument, parseKernelSize, splitArguments } from '../values/kernel-arguments.ts';
import type { Machine } from '../values/machine.ts';
import { ONE, type Nanos } from '../values/quantity.ts';

export { pageSizeNamed, parsePageCounts };

/** An argument that a profile spells out. */
export interface WrittenArgument {
  word: string;
  origin: Position;
  /** It is one of `tuning.additionalKernelArgs`. */
  isOfTuning: boolean;
}

const EVERY_CPU = firstCpus(HIGHEST_CPU + 1);
/** These switch the second threads off on a processor that needs the mitigation. */
const MITIGATIONS = /^(mitigations|mds|l1tf|tsx_async_abort|mmio_stale_data|retbleed)$/;
const CPU_LIMITS = ['nr_cpus', 'maxcpus', 'possible_cpus'];
const USUAL_PAGE_SIZE = '2M';

/** In the order of the command line. */
export function writtenArguments(spec: Located<ProfileSpec>): WrittenArgument[] {
  const listAt = (path: Path, entries: readonly string[] = []): WrittenArgument[] =>
    entries.flatMap((entry, index) => {
      const origin = spec.at([...path, index]);
      return splitArguments(entry).map((word) => ({ word, origin, isOfTuning: path[0] === 'tuning' }));
    });
  return [
    ...listAt(['tuning', 'additionalKernelArgs'], spec.value.tuning?.additionalKernelArgs),
    ...listAt(['kernelArguments'], spec.value.kernelArguments),
  ];
}

export interface CpuLoss {
  cpus: CpuSet;
  /** Otherwise it depends on the processor, or on whether udev brings the CPUs back. */
  isCertain: boolean;
}

/** Absent for an argument that takes no CPU from any machine. */
export function cpuLossOf(word: string, machine: Machine): CpuLoss | undefined {
  const { cpus = EVERY_CPU } = machine;
  const { name, value = '' } = parseArgument(word);
  if (name === 'nosmt') return { cpus: laterThreads(machine), isCertain: true };
  const options = value.split(',');
  if (MITIGATIONS.test(name) && (options.includes('nosmt') || (name === 'l1tf' && options.includes('full')))) {
    return { cpus: laterThreads(machine), isCertain: false };
  }
  if (name === 'nosmp' || name === 'nolapic') return { cpus: cpus & ~1n, isCertain: true };

  const limit = CPU_LIMITS.includes(name) ? parseKernelSize(value) : undefined;
  // maxcpus=0 means nosmp, and the kernel ignores nr_cpus=0.
  if (limit === undefined || (limit === 0n && name !== 'maxcpus')) return undefined;
  const kept = Math.min(Math.max(Number(limit), 1), HIGHEST_CPU + 1);
  return { cpus: cpus & ~firstCpus(kept), isCertain: name !== 'maxcpus' };
}

/** Each core keeps its first thread. A CPU that is off already is taken to stay off. */
function laterThreads({ cores = [], switchedOff = 0n }: Machine): CpuSet {
  return union(cores.map((core) => core & (core - 1n))) | switchedOff;
}

/** The CPUs that may be missing after a boot with these arguments. */
export function lostCpus(words: readonly string[], machine: Machine): CpuSet {
  return union(words.map((word) => cpuLossOf(word, machine)?.cpus ?? 0n));
}

export function memoryLimitOf(word: string): Nanos | undefined {
  const { name, value = '' } = parseArgument(word);
  const bytes = name === 'mem' ? parseKernelSize(value) : undefined;
  // The kernel ignores mem=0.
  return bytes ? bytes * ONE : undefined;
}

/** Each `mem=` cuts the memory down, so the lowest counts. */
export function memoryLeftBy(words: readonly string[], { memory }: Machine): Nanos | undefined {
  const limits = [memory, ...words.map(memoryLimitOf)].filter((limit) => limit !== undefined);
  return limits.length > 0 ? limits.reduce((a, b) => (a < b ? a : b)) : undefined;
}

export function defaultPageSize(words: readonly string[]): string {
  const given = words.map(parseArgument).find(({ name }) => name === 'default_hugepagesz');
  return pageSizeNamed(given?.value ?? '') ?? USUAL_PAGE_SIZE;
}

/** A count belongs to the size before it, or else to the default size. `index` is that of its word. */
export function pagesInArguments(words: readonly string[]): (Page & { index: number })[] {
  const byDefault = defaultPageSize(words);
  let current: string | undefined = byDefault;
  return words.flatMap((word, index) => {
    const { name, value = '' } = parseArgument(word);
    if (name === 'hugepagesz' || name === 'default_hugepagesz') current = pageSizeNamed(value);
    const isSysctl = /^sysctl[./]vm[./]nr_hugepages$/.test(name);
    const size = isSysctl ? byDefault : current;
    if (size === undefined || (name !== 'hugepages' && !isSysctl)) return [];
    return (parsePageCounts(value) ?? []).map((page) => ({ ...page, size, index }));
  });
}
