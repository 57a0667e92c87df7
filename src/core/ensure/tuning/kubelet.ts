// The kubelet settings that a tuning plan needs.
import { locatedAt, overlay } from '../../formats/located.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { tunedFields } from '../../profile/tuned-fields.ts';
import { diagnose } from '../../values/diagnostic.ts';
import type { Machine } from '../../values/machine.ts';
import { withFittedDefaults, withKubeletDefaults } from '../kubelet.ts';
import { ensureItems, type NodeConfig } from '../node-config.ts';
import type { TuningPlan } from './plan.ts';

/** Off OpenShift these are the least: an image that keeps more from pods goes on doing so. */
const DEFAULTS = {
  kubeReserved: { memory: '500Mi' },
  systemReserved: { memory: '500Mi' },
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'imagefs.available': '15%',
  },
};

/** The kubelet's CPU, topology and memory managers. `reservedMemory` is derived by a later ensurer. */
export function withTunedKubelet(config: NodeConfig, plan: TuningPlan, machine: Machine): NodeConfig {
  const policyAt = plan.at('numa', 'topologyPolicy');
  const decided = tunedFields({ ...plan.spelling, topologyPolicy: plan.topologyPolicy }).map(
    ([field, value, source]) => [field, value, plan.at(...source)] as const,
  );

  const own = config.kubelet.config;
  const diagnostics = decided
    .filter(
      ([field, value]) =>
        field in own.value && !sameSetting([field], own.value[field], value, releaseOf(machine.kubeletVersion)),
    )
    .map(([field, value]) =>
      diagnose(
        'left-out',
        own.at([field]),
        `The tuning sets ${field} to ${value}, in place of this value.`,
        'Remove it.',
      ),
    );

  const fields = decided.reduce((all, [field, value, at]) => overlay(all, locatedAt({ [field]: value }, at)), own);
  const wholeCores = plan.topologyPolicy === 'single-numa-node' && {
    cpuManagerPolicyOptions: { 'full-pcpus-only': 'true' },
  };
  const tuned = withKubeletDefaults(
    { ...config, kubelet: { ...config.kubelet, config: fields } },
    locatedAt({ ...wholeCores }, policyAt),
  );
  return ensureItems(withFittedDefaults(tuned, locatedAt(DEFAULTS, policyAt), machine), { diagnostics });
}
