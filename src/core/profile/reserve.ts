// The formulas by which managed Kubernetes services size their reservations.
import type { JsonObject } from '../values/json.ts';

export const RESERVE_FORMULAS = ['gke', 'eks', 'aks', 'openshift'] as const;
export type ReserveFormula = (typeof RESERVE_FORMULAS)[number];

interface NodeSize {
  cpus: number;
  memoryMiB: number;
  maxPods: number;
}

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
