// Adds a profile's tuning to its NodeConfig.
import { within, withValue } from '../../formats/located.ts';
import type { Profile } from '../../profile/profile.ts';
import { parseCpuSet, union, type CpuSet } from '../../values/cpu-set.ts';
import { hasErrors } from '../../values/diagnostic.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import { cpuLossOf, lostCpus, writtenArguments } from '../argument-effects.ts';
import { ensureItems, type Ensurer } from '../node-config.ts';
import { BootSteps } from './boot-steps.ts';
import { withTunedKubelet } from './kubelet.ts';
import { planTuning } from './plan.ts';
import { checkTuning } from './rules.ts';
import { withoutTuned } from './without-tuned.ts';

export const ensureTuning: Ensurer = (config, { spec }, machine) => {
  const wanted = spec.value.tuning ?? {};
  const { workloadPartitioning: _partitioning, ...tuning } = wanted;
  if (Object.keys(tuning).length === 0) return config;
  const steady = withSteadyCpus(machine, spec);
  const diagnostics = checkTuning(withValue(within(spec, ['tuning']), tuning), steady);
  const checked = ensureItems(config, { diagnostics });
  if (hasErrors(diagnostics)) return checked;

  const plan = planTuning(spec, wanted, steady);
  const steps = new BootSteps(plan, machine);
  const common = ensureItems(withTunedKubelet({ ...checked, tuning: plan }, plan, machine), steps.common());
  return traitsOf(machine).hasTuned ? common : withoutTuned(common, plan, steps, machine);
};

/** On OpenShift the target writes the partitioning's own MachineConfig. */
export const ensurePartitioning: Ensurer = (config, { spec }, machine) => {
  if (!spec.value.tuning?.workloadPartitioning) return config;
  const origin = spec.at(['tuning', 'workloadPartitioning']);
  if (traitsOf(machine).hasCpuPartitioning) return { ...config, workloadPartitioning: { origin } };
  const message = "Workload partitioning needs OpenShift's own kubelet and API server.";
  return ensureItems(config, { gaps: [{ name: 'workload-partitioning', message, origin, dependsOnTarget: true }] });
};

/**
 * The machine for which a tuning is planned. It is the same before and after a boot with an argument such as nosmt,
 * or the node would want other arguments once it has booted with these.
 */
function withSteadyCpus(machine: Machine, spec: Profile['spec']): Machine {
  const words = writtenArguments(spec).map(({ word }) => word);
  if (machine.cpus === undefined || !words.some((word) => cpuLossOf(word, machine))) return machine;
  const lost = lostCpus(words, machine);
  const { reserved, isolated, shared, offlined } = spec.value.tuning?.cpu ?? {};
  const setOf = (...lists: (string | undefined)[]): CpuSet => union(lists.map((list) => parseCpuSet(list ?? '') ?? 0n));
  // Where nothing is left to lose, the CPUs that the machine lacks may be those that the argument took.
  const taken = lost === 0n ? setOf(isolated, offlined) : 0n;
  return { ...machine, cpus: (machine.cpus & (~lost | setOf(reserved, isolated, shared, offlined))) | taken };
}
