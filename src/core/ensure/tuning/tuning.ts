// Adds a profile's tuning to its NodeConfig.
import { within, withValue } from '../../formats/located.ts';
import { hasErrors } from '../../values/diagnostic.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import { ensureItems, type Ensurer, type NodeConfig } from '../node-config.ts';
import { BootSteps } from './boot-steps.ts';
import { withTunedKubelet } from './kubelet.ts';
import { planTuning } from './plan.ts';
import { checkTuning, hugePageBytes } from './rules.ts';
import { withoutTuned } from './without-tuned.ts';

export const ensureTuning: Ensurer = (config, { spec }, machine) => {
  const wanted = spec.value.tuning ?? {};
  const { workloadPartitioning: _partitioning, ...tuning } = wanted;
  if (Object.keys(tuning).length === 0) return config;
  const diagnostics = checkTuning(withValue(within(spec, ['tuning']), tuning), machine);
  const checked = ensureItems(config, { diagnostics });
  if (hasErrors(diagnostics)) return checked;

  const plan = planTuning(spec, wanted, machine);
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

/** The machine as its kubelet will find it: without the CPUs that are off, and with its huge pages set aside. */
export function tunedMachine({ tuning }: NodeConfig, machine: Machine): Machine {
  if (!tuning) return machine;
  const online = (cpus: bigint): bigint => cpus & ~tuning.offlined;
  return {
    ...machine,
    cpus: machine.cpus && online(machine.cpus),
    cores: machine.cores?.map(online),
    hugePages: hugePageBytes(tuning.pages),
  };
}
