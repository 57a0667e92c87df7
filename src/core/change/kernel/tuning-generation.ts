// A machine keeps the generation of tuning that it was rendered with, so newer defaults are no reason to reboot it.
import type { NodeConfig, NodeFile } from '../../ensure/node-config.ts';
import { RPS_MASK_FILE } from '../../ensure/tuning/boot-steps.ts';
import { GENERATIONS } from '../../ensure/tuning/generations.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import { PLAIN_LINUX, TUNING_GENERATIONS, type TuningGeneration } from '../../values/target-traits.ts';
import type { HostFacts } from '../facts.ts';

export function withGenerationAsFound(machine: Machine, host: HostFacts): Machine {
  const tuningGeneration = generationAsFound(host);
  return tuningGeneration ? { ...machine, traits: { ...traitsOf(machine), tuningGeneration } } : machine;
}

/** Our own live changes do not count, so taking `tuning.generation` out of a profile undoes putting it in. */
function generationAsFound({ platform, state, kernelArguments }: HostFacts): TuningGeneration | undefined {
  const boot = platform?.boot?.loader ? platform.boot : undefined;
  if (!boot) return generationIn(kernelArguments);
  return generationIn([...boot.base, ...boot.found]) ?? (state.boot ? undefined : generationIn(kernelArguments));
}

/** The generation of the last tuning on a kernel command line. */
export function generationIn(commandLine: readonly string[]): TuningGeneration | undefined {
  const names = commandLine.map((word) => word.replace(/=.*/, ''));
  const start = names.lastIndexOf('tuned.non_isolcpus');
  const end = names.indexOf('isolcpus', start);
  const between = names.slice(start, end);
  // TuneD's own cpu-partitioning profile has both ends too, but not this.
  if (start < 0 || end < 0 || !between.includes('systemd.cpu_affinity')) return undefined;
  const isMarked = (name: TuningGeneration): boolean => GENERATIONS[name].marks.some((mark) => between.includes(mark));
  return TUNING_GENERATIONS.findLast(isMarked) ?? TUNING_GENERATIONS[0];
}

/** What the owner of a node should know, where its generation is not that of new machines or of its profile. */
export function generationCaveats({ tuning }: NodeConfig, { spec }: Profile, host: HostFacts): Diagnostic[] {
  const [rendered, named] = [generationAsFound(host), spec.value.tuning?.generation];
  const wanted = named ?? PLAIN_LINUX.tuningGeneration;
  if (!tuning || rendered === undefined || rendered === wanted) return [];
  if (named === undefined) {
    const message = `This node keeps the tuning of ${rendered}, with which it was rendered. New machines get that of ${wanted}.`;
    return [diagnose('needs-attention', tuning.at(), message, 'Replace the node, or set tuning.generation.')];
  }
  if (generationIn(host.platform?.boot?.base ?? []) === undefined) return [];
  const message = `The kernel arguments of ${rendered} are part of this node's image, so they stay before those of ${wanted}.`;
  return [diagnose('needs-attention', tuning.at('generation'), message, 'To be rid of them, replace the node.')];
}

/** A rendered file outlasts a change, so the RPS that another generation had by default has to be switched off. */
export function rpsOffFiles({ tuning }: NodeConfig, host: HostFacts): NodeFile[] {
  const rendered = generationAsFound(host);
  if (tuning?.rps !== 'None' || rendered === undefined || GENERATIONS[rendered] === tuning.generation) return [];
  if (!host.entry(RPS_MASK_FILE)) return [];
  return [{ path: RPS_MASK_FILE, mode: 0o644, content: 'net.core.rps_default_mask = 0\n', origin: tuning.at() }];
}
