// The kernel's pools of huge pages: where they are, and what they hold.
import { formatBytes, ONE, type Nanos } from '../../values/quantity.ts';

/** A number of pages of one size, on one NUMA node or, without `node`, on the whole machine. */
export interface PageCount {
  kilobytes: number;
  node?: number | undefined;
  count: number;
}

export interface PagePool extends PageCount {
  /** What the kernel gave when it was last asked for more than it had, in this boot. */
  mostGiven?: number | undefined;
}

export function poolFolder({ kilobytes, node }: Omit<PageCount, 'count'>): string {
  const parent = node === undefined ? '/sys/kernel/mm' : `/sys/devices/system/node/node${node}`;
  return `${parent}/hugepages/hugepages-${kilobytes}kB`;
}

export function poolPath(pool: Omit<PageCount, 'count'>): string {
  return `${poolFolder(pool)}/nr_hugepages`;
}

export function poolIn<Pool extends PageCount>(
  pools: readonly Pool[],
  { kilobytes, node }: Omit<PageCount, 'count'>,
): Pool | undefined {
  return pools.find((pool) => pool.kilobytes === kilobytes && pool.node === node);
}

export function bytesOf(kilobytes: number, count = 1): Nanos {
  return BigInt(kilobytes) * BigInt(count) * 1024n * ONE;
}

/** Its name in a Node's capacity and a pod's requests. */
export function pageResource(kilobytes: number): string {
  return `hugepages-${formatBytes(bytesOf(kilobytes))}`;
}

export function describePool({ kilobytes, node }: Omit<PageCount, 'count'>): string {
  return `huge pages of ${formatBytes(bytesOf(kilobytes))}${node === undefined ? '' : ` on NUMA node ${node}`}`;
}

/** A count for one NUMA node replaces that node's share of a spread count, which then no longer holds. */
function lastingCounts(counts: readonly PageCount[]): PageCount[] {
  const isPlaced = (kilobytes: number): boolean =>
    counts.some((other) => other.kilobytes === kilobytes && other.node !== undefined);
  return counts.filter(({ kilobytes, node }) => node !== undefined || !isPlaced(kilobytes));
}

/** The first count that the pools do not hold. */
export function unmetCount(counts: readonly PageCount[], pools: readonly PageCount[]): PageCount | undefined {
  return lastingCounts(counts).find((wanted) => (poolIn(pools, wanted)?.count ?? 0) !== wanted.count);
}
