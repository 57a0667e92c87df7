// Divides what is free on a test node among the pods of Telescope's load.
import { isRunning, leavesInDrain, requestOf, type Pod } from '../../k8s/pods.ts';
import { MILLI, ONE, parseQuantity, type Nanos } from '../../values/quantity.ts';
import { fewOf } from '../../values/wording.ts';
import { differs, formatFigure } from '../figures.ts';

export const TEST_NODE_SELECTOR = 'cri-resource-consume=true';

const KIBI: Nanos = ONE * 1024n;
const MEMORY_PERCENT = 95n;

export type LoadType = 'memory' | 'cpu';

export interface TestNode {
  name: string;
  allocatable: Readonly<Record<string, string>>;
  pods: readonly Pod[];
}

export interface Wanted {
  maxPods: number;
  loadType: LoadType;
  /** Replaces each pod's share of the memory. */
  memoryKi?: bigint | undefined;
}

export interface NodeShare {
  podsPerNode: number;
  millicores: bigint;
  memoryKi: bigint;
  warnings: string[];
}

/** A quantity with a unit, or a bare number of Ki. Less than a whole Ki is dropped. */
export function parseMemoryKi(text: string): bigint | undefined {
  const quantity = /^\d+$/.test(text) ? `${text}Ki` : text;
  const size = /\d[kKMGT]i?$/.test(quantity) ? parseQuantity(quantity) : undefined;
  return size !== undefined && size >= KIBI ? size / KIBI : undefined;
}

export type SizedNode = Pick<TestNode, 'name' | 'allocatable'>;

const SIZES = [
  { resource: 'cpu', label: 'CPU', unit: 'cores' },
  { resource: 'memory', label: 'memory', unit: 'bytes' },
  { resource: 'pods', label: 'pods', unit: 'count' },
] as const;

/** Telescope's file has one size of pod, which fits only nodes like the first. */
export function sizeWarnings(first: SizedNode, others: readonly SizedNode[]): string[] {
  const differences = SIZES.flatMap(({ resource, label, unit }) => {
    const sizeOf = ({ allocatable }: SizedNode): number | undefined => {
      const amount = parseQuantity(allocatable[resource] ?? '');
      return amount === undefined ? undefined : Number(amount) / Number(ONE);
    };
    const unlike = others.filter((node) => differs(sizeOf(first), sizeOf(node)));
    if (unlike.length === 0) return [];
    const [usual, ...rest] = [first, ...unlike].map((node) => `${formatFigure(sizeOf(node)!, unit)} on ${node.name}`);
    return [`the test nodes differ in size: allocatable ${label} ${usual}, but ${fewOf(rest)}`];
  });
  if (differences.length === 0) return [];
  const effect = `the load is sized for ${first.name}, so it may not fit a smaller node and will not fill a larger one`;
  return [...differences, `${effect}; give the label ${TEST_NODE_SELECTOR} only to nodes of one size`];
}

function belongsToNode(pod: Pod): boolean {
  return isRunning(pod) && (pod.metadata.namespace === 'kube-system' || !leavesInDrain(pod));
}

export function shareNode({ name, allocatable, pods }: TestNode, wanted: Wanted): NodeShare | { fault: string } {
  const residents = pods.filter(belongsToNode);
  const free = (resource: string): Nanos | undefined => {
    const total = parseQuantity(allocatable[resource] ?? '');
    if (total === undefined) return undefined;
    const left = residents.reduce((rest, pod) => rest - requestOf(pod, resource), total);
    return left > 0n ? left : 0n;
  };
  const [cpu, memory] = [free('cpu'), free('memory')];
  if (cpu === undefined || memory === undefined) {
    return { fault: `node ${name} reports no allocatable CPU and memory; wait until it is Ready` };
  }
  const podsPerNode = wanted.maxPods - residents.length;
  if (podsPerNode <= 0) {
    const cause = `node ${name} already runs ${residents.length} system pods`;
    return { fault: `--max_pods ${wanted.maxPods} leaves no room for the load: ${cause}` };
  }

  const count = BigInt(podsPerNode);
  const millicores = cpu / (count * MILLI);
  const memoryKi = wanted.memoryKi ?? (memory * MEMORY_PERCENT) / (100n * count * KIBI);
  if ((wanted.loadType === 'cpu' ? millicores : memoryKi) === 0n) {
    return { fault: `the system pods of node ${name} leave too little ${wanted.loadType} for ${podsPerNode} pods` };
  }

  const warnings: string[] = [];
  if (wanted.maxPods > Number(allocatable.pods)) {
    warnings.push(`node ${name} takes ${allocatable.pods} pods, fewer than --max_pods, so some will not start`);
  }
  if (wanted.loadType === 'memory' && memoryKi * count * KIBI > memory) {
    warnings.push(`node ${name} has ${memory / KIBI}Ki free, too little for ${podsPerNode} pods of ${memoryKi}Ki`);
  }
  return { podsPerNode, millicores, memoryKi, warnings };
}
