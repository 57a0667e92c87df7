// The output of `lscpu -p`, as a profile's `machine`.
import { locatedAt, type Located } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { cpusIn, firstCpus, formatCpuSet, HIGHEST_CPU, union, type CpuSet } from '../../values/cpu-set.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import type { Machine } from '../../values/machine.ts';
import { show } from '../../values/wording.ts';
import type { MachineSpec } from '../../profile/schema.ts';
import type { TuningSpec } from '../../profile/tuning-schema.ts';
import type { FileReader } from '../reader.ts';

const DEFAULT_COLUMNS = ['cpu', 'core', 'socket', 'node'];
const MOST_NUMA_NODES = 1024;

export const lscpuReader: FileReader = {
  recognise: looksLikeLscpu,
  read(source, diagnostics) {
    const document = readLscpu(source, diagnostics);
    return document ? [{ kind: 'lscpu', document }] : [];
  },
};

export function looksLikeLscpu(firstLine: string): boolean {
  return /^\s*\d+,\d*(,[\w:.]*)*\s*$/.test(firstLine);
}

export function readLscpu({ file, text }: Source, diagnostics: Diagnostic[]): Located<MachineSpec> | undefined {
  const header = [...text.matchAll(/^#\s*(\w+(?:,\w*)+)\s*$/gm)].at(-1)?.[1];
  const columns = header?.toLowerCase().split(',') ?? DEFAULT_COLUMNS;
  const cores = new Map<string, CpuSet>();
  const nodes: CpuSet[] = [];
  let all = 0n;

  for (const [index, line] of text.split('\n').entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const cells = line.trim().split(',');
    const [cpu, core, socket, node] = DEFAULT_COLUMNS.map((name) => cells[columns.indexOf(name)]);
    // `lscpu --all` lists an offline CPU with no core.
    if (core === '') continue;
    const isValid =
      [cpu, core, node || '0'].every((cell) => /^\d+$/.test(cell ?? '')) &&
      Number(cpu) <= HIGHEST_CPU &&
      Number(node ?? 0) < MOST_NUMA_NODES;
    const bit = isValid ? 1n << BigInt(cpu!) : 0n;
    if (!isValid || (all & bit) !== 0n) {
      const message = `${show(line)} does not give a new CPU with its core and NUMA node.`;
      diagnostics.push(
        diagnose('syntax', { ...startOf(file), line: index + 1 }, message, 'Give the output of "lscpu -p" unchanged.'),
      );
      return undefined;
    }
    all |= bit;
    cores.set(`${socket}:${core}`, (cores.get(`${socket}:${core}`) ?? 0n) | bit);
    nodes[Number(node ?? 0)] = (nodes[Number(node ?? 0)] ?? 0n) | bit;
  }

  const count = cpusIn(all).length;
  const siblings = [...cores.values()].filter((core) => cpusIn(core).length > 1).map(formatCpuSet);
  const machine = {
    // A count stands for CPUs 0 to n-1. With holes, `numa` says which there are.
    ...(count > 0 && all === firstCpus(count) && { cpus: count }),
    ...(siblings.length > 0 && { siblings }),
    numa: Array.from(nodes, (cpus) => formatCpuSet(cpus ?? 0n)),
  };
  return locatedAt(machine, startOf(file));
}

/** Reserves the first core of each NUMA node that has others, and always the machine's first. Isolates the rest. */
export function proposeCpuSets({ cpus = 0n, cores = [], numa = [] }: Machine): TuningSpec['cpu'] {
  const firstCoreOf = (set: CpuSet): CpuSet => {
    const lowest = set & -set;
    return cores.find((core) => (core & lowest) !== 0n) ?? lowest;
  };
  const reserved = firstCoreOf(cpus) | union(numa.filter((node) => firstCoreOf(node) !== node).map(firstCoreOf));
  const isolated = cpus & ~reserved;
  return isolated === 0n ? undefined : { reserved: formatCpuSet(reserved), isolated: formatCpuSet(isolated) };
}
