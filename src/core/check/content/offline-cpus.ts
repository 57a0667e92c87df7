// Reserved CPUs that a kernel argument takes offline.
import type { NodeConfig } from '../../ensure/node-config.ts';
import { firstCpus, formatCpuSet, parseCpuSet, union, type CpuSet } from '../../values/cpu-set.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import type { Machine } from '../../values/machine.ts';
import { reportAt } from './embedded.ts';

export function* offlineCpus({ tuning, kubelet }: NodeConfig, machine: Machine): Iterable<Diagnostic> {
  const list = kubelet.config.value.reservedSystemCPUs;
  const reserved = typeof list === 'string' ? parseCpuSet(list) : undefined;
  if (!tuning || reserved === undefined) return;
  for (const argument of tuning.extraArguments) {
    const lost = takenOffline(argument, reserved, machine);
    if (lost === 0n) continue;
    // Only on a processor that needs the mitigation.
    const warnOnly = argument.startsWith('mitigations=');
    const message = `${argument} ${warnOnly ? 'may take' : 'takes'} the reserved CPU ${formatCpuSet(lost)} offline, and the kubelet then exits.`;
    const fix = 'Reserve only CPUs that stay online, or remove the argument.';
    yield reportAt(tuning.at('additionalKernelArgs'), { code: 'not-on-machine', message, fix, warnOnly });
  }
}

function takenOffline(argument: string, cpus: CpuSet, { cores = [] }: Machine): CpuSet {
  // Each core keeps its first thread.
  if (/^(nosmt(=force)?|mitigations=auto,nosmt)$/.test(argument)) {
    return cpus & union(cores.map((core) => core & (core - 1n)));
  }
  const count = /^nr_cpus=([1-9]\d{0,3})$/.exec(argument)?.[1];
  return count === undefined ? 0n : cpus & ~firstCpus(Number(count));
}
