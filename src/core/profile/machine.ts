// Reads a `machine` block into a Machine.
import { within, withValue, type Located } from '../formats/located.ts';
import { DEFAULT_VERSION } from '../kubelet/release.ts';
import { firstCpus, formatCpuSet, parseCpuSet, union, type CpuSet } from '../values/cpu-set.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { parseQuantity } from '../values/quantity.ts';
import { parseVersion } from '../values/version.ts';
import { machineSchema, type MachineSpec } from './schema.ts';
import { validate } from './validate.ts';

/** Reads a `--machine` file: a `machine` block alone, under its key, or inside a profile. */
export function readMachineBlock(document: Located, diagnostics: Diagnostic[]): Located<MachineSpec> {
  const path = [['spec', 'machine'], ['machine']].find((candidate) => getAt(document.value, candidate) !== undefined);
  const block = within(document, path ?? []);
  return withValue(block, validate(machineSchema, block, diagnostics) ?? {});
}

export function toMachine(block: Located<MachineSpec>, diagnostics: Diagnostic[]): Machine {
  const { kubeletVersion, runtime = 'containerd', arch, cpus, memory, siblings, numa, cgroupVersion } = block.value;
  const setsOf = (lists: string[] | undefined): CpuSet[] | undefined =>
    lists?.length ? lists.map((list) => parseCpuSet(list)!) : undefined;
  const [cores, nodes] = [setsOf(siblings), setsOf(numa)];
  const machine: Machine = {
    kubeletVersion: kubeletVersion === undefined ? DEFAULT_VERSION : parseVersion(kubeletVersion)!,
    runtime,
    arch,
    cpus: cpus === undefined ? nodes && union(nodes) : firstCpus(cpus),
    memory: memory === undefined ? undefined : parseQuantity(memory),
    cores,
    numa: nodes,
    cgroupVersion: cgroupVersion as Machine['cgroupVersion'],
  };
  diagnostics.push(...checkGroups(block, 'siblings', cores, machine), ...checkGroups(block, 'numa', nodes, machine));
  return machine;
}

function* checkGroups(
  block: Located<MachineSpec>,
  field: string,
  groups: CpuSet[] | undefined,
  { cpus }: Machine,
): Iterable<Diagnostic> {
  let seen = 0n;
  for (const [index, group] of (groups ?? []).entries()) {
    const absent = group & ~(cpus ?? group);
    if (absent !== 0n) {
      const message = `${field} names CPU ${formatCpuSet(absent)}, but the machine has only ${formatCpuSet(cpus!)}.`;
      yield diagnose('not-on-machine', block.at([field, index]), message, 'Correct cpus, or this list.');
    }
    if ((group & seen) !== 0n) {
      const message = `${field} names CPU ${formatCpuSet(group & seen)} twice.`;
      yield diagnose('invalid-value', block.at([field, index]), message, 'List each CPU once.');
    }
    seen |= group;
  }
}
