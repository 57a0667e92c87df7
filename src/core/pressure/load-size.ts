// Reads the size of a load, and works out the amount that it means for a node.
import { ONE, parseQuantity } from '../values/quantity.ts';
import type { LoadKind, NodeResult } from './result.ts';

/** Enough to pass any threshold that leaves a node room to work. */
export const DEFAULT_SIZES: Readonly<Record<LoadKind, string>> = {
  memory: '100%',
  cpu: '100%',
  disk: '95%',
  pids: '90%',
};

/** Below this, a size has surely lost its unit. */
const LEAST: Readonly<Record<LoadKind, number>> = { memory: 2 ** 20, disk: 2 ** 20, cpu: 0.001, pids: 1 };
const LARGEST_SHARE = 4;

type Size = { share: number } | { amount: number };

export function parseSize(text: string): Size | undefined {
  const size = /^\d+(\.\d+)?%$/.test(text)
    ? { share: parseFloat(text) / 100 }
    : { amount: Number(parseQuantity(text) ?? 0n) / Number(ONE) };
  return (size.share ?? size.amount) > 0 ? (size as Size) : undefined;
}

/** The load on each node, or why it cannot be worked out. A share is that of the smallest node, so all get the same. */
export function amountOf(
  text: string,
  kind: LoadKind,
  nodes: readonly Pick<NodeResult, 'capacity'>[],
): number | string {
  const size = parseSize(text)!;
  const capacity = Math.min(...nodes.map((node) => node.capacity[kind] ?? NaN));
  if ('share' in size && Number.isNaN(capacity)) {
    return `the kubelet does not report its ${kind} capacity, so give --size as an amount`;
  }
  const amount = 'share' in size ? size.share * capacity : size.amount;
  if (amount < LEAST[kind]) {
    return `--size ${text} is next to nothing. Write an amount such as 2Gi, or a share such as 90%`;
  }
  if (amount > LARGEST_SHARE * capacity) return `--size ${text} is more than ${LARGEST_SHARE} times what the node has`;
  return kind === 'cpu' ? amount : Math.round(amount);
}
