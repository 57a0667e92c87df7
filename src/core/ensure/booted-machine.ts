// The machine as its kubelet will find it, after a boot with a NodeConfig.
import { parseCpuSet, type CpuSet } from '../values/cpu-set.ts';
import type { JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { lostCpus, memoryLeftBy } from './argument-effects.ts';
import { askedArguments, wantedPages } from './huge-pages.ts';
import type { NodeConfig } from './node-config.ts';
import { hugePageBytes } from './tuning/rules.ts';

export function reservedCpusIn({ reservedSystemCPUs }: JsonObject): CpuSet {
  return (typeof reservedSystemCPUs === 'string' ? parseCpuSet(reservedSystemCPUs) : undefined) ?? 0n;
}

/** Without the CPUs and the memory that are off, and with its huge pages set aside. */
export function bootedMachine(config: NodeConfig, machine: Machine): Machine {
  const [words, pages] = [askedArguments(config), wantedPages(config)];
  if (words.length === 0 && pages.length === 0) return machine;
  // A reserved CPU that is lost has a rule of its own, which names the argument.
  const lost = lostCpus(words, machine) & ~reservedCpusIn(config.kubelet.config.value);
  const online = (cpus: CpuSet): CpuSet => cpus & ~lost & ~(config.tuning?.offlined ?? 0n);
  return {
    ...machine,
    cpus: machine.cpus && online(machine.cpus),
    cores: machine.cores?.map(online),
    memory: memoryLeftBy(words, machine),
    hugePages: pages.length > 0 ? hugePageBytes(pages) : machine.hugePages,
  };
}
