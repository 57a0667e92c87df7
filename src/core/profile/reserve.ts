// The formulas by which managed Kubernetes services size their reservations.
import { getAt, type Json, type JsonObject } from '../values/json.ts';
import { MEBI, parseQuantity } from '../values/quantity.ts';

export const RESERVE_FORMULAS = ['gke', 'eks', 'aks', 'openshift'] as const;
export type ReserveFormula = (typeof RESERVE_FORMULAS)[number];

export interface NodeSize {
  cpus: number;
  memoryMiB: number;
  maxPods: number;
}

/** A kubelet setting that a formula gives, and the facts that it depends on. */
interface Figure {
  path: [field: string, resource: string];
  needs: ('cpus' | 'memory' | 'maxPods')[];
}

export const FIGURES: Readonly<Record<ReserveFormula, readonly Figure[]>> = {
  gke: [
    { path: ['kubeReserved', 'cpu'], needs: ['cpus'] },
    { path: ['kubeReserved', 'memory'], needs: ['memory'] },
  ],
  eks: [
    { path: ['kubeReserved', 'cpu'], needs: ['cpus'] },
    { path: ['kubeReserved', 'memory'], needs: ['maxPods'] },
    { path: ['kubeReserved', 'ephemeral-storage'], needs: [] },
  ],
  aks: [
    { path: ['kubeReserved', 'cpu'], needs: ['cpus'] },
    { path: ['kubeReserved', 'memory'], needs: ['memory', 'maxPods'] },
  ],
  openshift: [
    { path: ['systemReserved', 'cpu'], needs: ['cpus'] },
    { path: ['systemReserved', 'memory'], needs: ['memory'] },
  ],
};

const DEFAULT_MAX_PODS = 110;
/** The share by which a machine's reported memory moves between boots and kernels. */
const MEMORY_JITTER = 0.02;
/** The most by which a machine's nominal memory exceeds what its kernel reports. */
const KERNEL_SHARE = 0.08;

/** Each tier is how many units it spans, and what is reserved for each of them. */
type Tiers = readonly [span: number, rate: number][];

const GIB = 1024;
const GKE_MILLICORES: Tiers = [
  [1, 60],
  [1, 10],
  [2, 5],
  [Infinity, 2.5],
];
const AKS_MILLICORES: Tiers = [
  [1, 60],
  [1, 40],
  [2, 20],
  [Infinity, 10],
];
const GKE_MEMORY: Tiers = [
  [4 * GIB, 0.25],
  [4 * GIB, 0.2],
  [8 * GIB, 0.1],
  [112 * GIB, 0.06],
  [Infinity, 0.02],
];

function tiered(amount: number, tiers: Tiers): number {
  let remaining = amount;
  let total = 0;
  for (const [span, rate] of tiers) {
    const part = Math.min(remaining, span);
    total += part * rate;
    remaining -= part;
  }
  return total;
}

function amounts(millicores: number, memoryMiB: number): JsonObject {
  return { cpu: `${Math.floor(millicores)}m`, memory: `${Math.floor(memoryMiB)}Mi` };
}

export function eksMemoryMiB(maxPods: number): number {
  return 11 * maxPods + 255;
}

function openshiftMemoryGiB(memoryMiB: number): number {
  // It goes by the whole GiB that the kernel reports, which is always a little below the nominal size.
  const whole = Math.ceil(memoryMiB / GIB) - 1;
  if (whole <= 8) return 1;
  return Math.round(whole <= 128 ? 1 + 0.06 * (whole - 8) : 7.72 + 0.02 * (whole - 120));
}

/** The kubelet fields that a service would set on a node of this size, as plain numbers. */
export function reservationFor(formula: ReserveFormula, { cpus, memoryMiB, maxPods }: NodeSize): JsonObject {
  switch (formula) {
    case 'gke':
      return {
        kubeReserved: amounts(tiered(cpus, GKE_MILLICORES), memoryMiB < GIB ? 255 : tiered(memoryMiB, GKE_MEMORY)),
      };
    case 'eks':
      return {
        kubeReserved: { ...amounts(tiered(cpus, GKE_MILLICORES), eksMemoryMiB(maxPods)), 'ephemeral-storage': '1Gi' },
      };
    case 'aks':
      return { kubeReserved: amounts(tiered(cpus, AKS_MILLICORES), Math.min(20 * maxPods + 50, memoryMiB / 4)) };
    case 'openshift': {
      const millicores = Math.max(500, Math.round((60 + 12 * (cpus - 1)) / 10) * 10);
      return { systemReserved: { cpu: `${millicores}m`, memory: `${openshiftMemoryGiB(memoryMiB)}Gi` } };
    }
  }
}

/** How many pods a kubelet with these settings admits. */
export function podLimitOf({ maxPods, podsPerCore }: JsonObject, cpus: number): number {
  const limit = typeof maxPods === 'number' && maxPods > 0 ? maxPods : DEFAULT_MAX_PODS;
  return typeof podsPerCore === 'number' && podsPerCore > 0 ? Math.min(limit, podsPerCore * cpus) : limit;
}

/**
 * Whether the formula gives this memory figure for what is really the same machine: one that reports slightly more or
 * less, or the nominal size, which platforms and `render` go by. Such a figure is not worth a restart.
 */
export function fitsSize(figure: Json | undefined, formula: ReserveFormula, size: NodeSize): boolean {
  const amount = typeof figure === 'string' ? parseQuantity(figure) : undefined;
  if (amount === undefined || amount % MEBI !== 0n) return false;
  const { path } = FIGURES[formula].find((each) => each.path[1] === 'memory')!;
  const figureAt = (memoryMiB: number): bigint =>
    parseQuantity(getAt(reservationFor(formula, { ...size, memoryMiB }), path) as string)!;

  const { memoryMiB } = size;
  const [least, most] = [figureAt(memoryMiB * (1 - MEMORY_JITTER)), figureAt(memoryMiB * (1 + MEMORY_JITTER))];
  if (least <= amount && amount <= most) return true;
  for (let nominal = Math.ceil(memoryMiB / GIB) * GIB; nominal <= memoryMiB * (1 + KERNEL_SHARE); nominal += GIB) {
    if (figureAt(nominal) === amount) return true;
  }
  return false;
}
