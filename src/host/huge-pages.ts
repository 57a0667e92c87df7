// Reads a host's pools of huge pages, and which of its CPUs are switched off.
import { poolFolder, poolPath, type PagePool } from '../core/change/kernel/page-pools.ts';
import { formatCpuSet } from '../core/values/cpu-set.ts';
import { cpuSetIn } from './hardware.ts';
import type { Host } from './host.ts';

/**
 * restore.sh adds a line here, of a pool's path and its count, whenever the kernel gives too few pages. It is not in
 * our folder under /run, which goes when a node's first change is undone.
 */
const SHORTFALLS = '/run/nodetailor-pages-short';

export function readPoolsAndCpus(host: Host): { pagePools: PagePool[]; offlineCpus?: string } {
  const cpus = (list: string): bigint | undefined => cpuSetIn(host, `/sys/devices/system/cpu/${list}`);
  const [present = 0n, online = present] = [cpus('present'), cpus('online')];
  const offline = present & ~online;
  return { pagePools: readPools(host), ...(offline !== 0n && { offlineCpus: formatCpuSet(offline) }) };
}

export function readPools(host: Host): PagePool[] {
  const numbersIn = (folder: string, pattern: RegExp): number[] =>
    host
      .list(folder)
      .flatMap((name) => pattern.exec(name)?.[1] ?? [])
      .map(Number)
      .sort((a, b) => a - b);
  const nodes = [undefined, ...numbersIn('/sys/devices/system/node', /^node(\d+)$/)];
  const shortfalls = (host.read(SHORTFALLS) ?? '').split('\n').map((line) => line.split('\t'));

  return numbersIn('/sys/kernel/mm/hugepages', /^hugepages-(\d+)kB$/).flatMap((kilobytes) =>
    nodes.flatMap((node): PagePool[] => {
      const pool = { kilobytes, ...(node !== undefined && { node }) };
      const total = host.read(poolPath(pool));
      if (total === undefined) return [];
      // Surplus pages come and go with the programs that use them.
      const count = Number(total) - Number(host.read(`${poolFolder(pool)}/surplus_hugepages`) ?? 0);
      const given = shortfalls.findLast(([path]) => path === poolPath(pool))?.[1];
      return [{ ...pool, count, ...(given !== undefined && { mostGiven: Number(given) }) }];
    }),
  );
}
