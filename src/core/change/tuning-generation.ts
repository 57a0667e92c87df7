// A machine keeps the generation of tuning that it was rendered with, so newer defaults are no reason to reboot it.
import type { NodeConfig } from '../ensure/node-config.ts';
import { GENERATIONS } from '../ensure/tuning/generations.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { traitsOf, type Machine } from '../values/machine.ts';
import { PLAIN_LINUX, TUNING_GENERATIONS, type TuningGeneration } from '../values/target-traits.ts';
import type { HostFacts } from './facts.ts';

/** Our own live changes do not count, so taking `tuning.generation` out of a profile undoes putting it in. */
export function withGenerationAsFound(machine: Machine, { platform, state, kernelArguments }: HostFacts): Machine {
  const boot = platform?.boot?.loader ? platform.boot : undefined;
  const isChanged = boot !== undefined && state.boot !== undefined;
  const tuningGeneration =
    (boot && generationIn([...boot.base, ...boot.found])) ?? (isChanged ? undefined : generationIn(kernelArguments));
  return tuningGeneration ? { ...machine, traits: { ...traitsOf(machine), tuningGeneration } } : machine;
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

/** New machines get other defaults from the same profile, which its owner should know. */
export function keptGeneration({ tuning }: NodeConfig, { spec }: Profile, machine: Machine): Diagnostic[] {
  const [kept, newest] = [traitsOf(machine).tuningGeneration, PLAIN_LINUX.tuningGeneration];
  if (!tuning || spec.value.tuning?.generation !== undefined || kept === newest) return [];
  const message = `This node keeps the tuning of ${kept}, with which it was rendered. New machines get that of ${newest}.`;
  const fix = `Set tuning.generation to ${newest}, which takes a reboot, or to ${kept}.`;
  return [diagnose('needs-attention', tuning.at(), message, fix)];
}
