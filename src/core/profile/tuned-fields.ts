// The kubelet fields that a tuning decides, whatever `kubelet.config` says.
import { formatCpuSet, parseCpuSet } from '../values/cpu-set.ts';
import type { Path } from '../values/json.ts';

export const DEFAULT_TOPOLOGY_POLICY = 'best-effort';

interface Choices {
  reserved: string;
  shared: string;
  topologyPolicy: string;
}

/** `source` is the part of the tuning that asks for it. */
export type TunedField = [field: string, value: string, source: Path];

export function tunedFields({ reserved, shared, topologyPolicy }: Choices): TunedField[] {
  const sharedCpus = parseCpuSet(shared) ?? 0n;
  const systemCpus = sharedCpus === 0n ? reserved : formatCpuSet((parseCpuSet(reserved) ?? 0n) | sharedCpus);
  const policyPath = ['numa', 'topologyPolicy'];
  const fields: TunedField[] = [
    ['cpuManagerPolicy', 'static', ['cpu']],
    ['cpuManagerReconcilePeriod', '5s', ['cpu']],
    ['reservedSystemCPUs', systemCpus, ['cpu', 'reserved']],
    ['topologyManagerPolicy', topologyPolicy, policyPath],
  ];
  const isStrict = ['restricted', 'single-numa-node'].includes(topologyPolicy);
  return isStrict ? [...fields, ['memoryManagerPolicy', 'Static', policyPath]] : fields;
}
