// The sizes and counts of huge pages, as the kernel reads them.
import { parseKernelSize } from './kernel-arguments.ts';

export const PAGE_KILOBYTES: Readonly<Record<string, number>> = {
  '64k': 64,
  '2M': 2048,
  '32M': 32 * 1024,
  '512M': 512 * 1024,
  '1G': 1024 ** 2,
  '16G': 16 * 1024 ** 2,
};

export interface Page {
  size: string;
  count: number;
  node?: number | undefined;
}

/** Our name for a size such as 2048k. Absent if no machine has such pages. */
export function pageSizeNamed(text: string): string | undefined {
  const bytes = parseKernelSize(text);
  return Object.entries(PAGE_KILOBYTES).find(([, kilobytes]) => BigInt(kilobytes) * 1024n === bytes)?.[0];
}

/** The value of `hugepages=`: a count, or pairs of a NUMA node and a count. */
export function parsePageCounts(value: string): Omit<Page, 'size'>[] | undefined {
  if (/^\d{1,15}$/.test(value)) return [{ count: Number(value) }];
  if (!/^\d{1,4}:\d{1,15}(,\d{1,4}:\d{1,15})*$/.test(value)) return undefined;
  return value.split(',').map((pair) => {
    const [node = 0, count = 0] = pair.split(':').map(Number);
    return { node, count };
  });
}
