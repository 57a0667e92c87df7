// Adds a profile's kubelet settings, and the settings and sysctls that they need.
import { locatedAt, overlay, within, withValue, type Located } from '../formats/located.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { releaseOf } from '../kubelet/release.ts';
import { reservedMemory, sum } from '../kubelet/reservations.ts';
import { diagnose } from '../values/diagnostic.ts';
import { getAt, leaves, mergeByKey, own, type JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatBytes } from '../values/quantity.ts';
import { ensureRemovals } from './kubelet-removals.ts';
import { ensureItems, type Ensurer, type NodeConfig } from './node-config.ts';

/** Expects a profile whose flags have been folded into fields. */
export const ensureKubelet: Ensurer = (config, profile, machine) => {
  const { spec } = profile;
  const { config: fields = {}, flags = {} } = spec.value.kubelet ?? {};
  const kubelet = {
    ...config.kubelet,
    config: overlay(config.kubelet.config, withValue(within(spec, ['kubelet', 'config']), fields)),
    flags: overlay(config.kubelet.flags, withValue(within(spec, ['kubelet', 'flags']), flags)),
  };
  return ensureRemovals({ ...config, kubelet }, profile, machine);
};

/** Sets kubelet fields that nothing has set yet. */
export function withKubeletDefaults(config: NodeConfig, defaults: Located<JsonObject>): NodeConfig {
  return { ...config, kubelet: { ...config.kubelet, config: overlay(defaults, config.kubelet.config) } };
}

/** Sets fields that nothing has set yet, and marks them to be fitted to the image's own values. */
export function withFittedDefaults(config: NodeConfig, defaults: Located<JsonObject>, machine: Machine): NodeConfig {
  const unset = leaves(defaults.value).filter(([path]) => getAt(config.kubelet.config.value, path) === undefined);
  const fields = [...(config.kubelet.fitted?.fields ?? []), ...unset.map(([path]) => path.join('.'))];
  const { kubelet } = withKubeletDefaults(config, defaults);
  return { ...config, kubelet: { ...kubelet, fitted: { fields, memory: machine.memory } } };
}

/** The Static memory manager wants the reserved total spelt out again, to the byte. */
export const ensureReservedMemory: Ensurer = (config, _profile, machine) => {
  const { config: fields } = config.kubelet;
  if (fields.value.memoryManagerPolicy !== 'Static' || 'reservedMemory' in fields.value) return config;
  const at = fields.at(['memoryManagerPolicy']);

  const withDefaults = mergeByKey(
    { evictionHard: releaseOf(machine.kubeletVersion).defaults.evictionHard! },
    fields.value,
  );
  const terms = reservedMemory(withDefaults, machine.memory);
  if (!terms || sum(terms) === 0n) return config;
  const derived = { reservedMemory: [{ numaNode: 0, limits: { memory: formatBytes(sum(terms)) } }] };
  return withFittedDefaults(config, locatedAt<JsonObject>(derived, at), machine);
};

/** The values that a running kubelet has set prove nothing: after a reboot only sysctl files count. */
export const ensureKernelDefaults: Ensurer = (config) => {
  const { config: fields } = config.kubelet;
  const isProtected = fields.value.protectKernelDefaults === true;

  const diagnostics = config.sysctls.flatMap(({ name, value, origin }) => {
    const needed = own(KERNEL_DEFAULTS, name);
    if (needed === undefined || needed === value) return [];
    if (isProtected) {
      const message = `With protectKernelDefaults the kubelet exits unless ${name} is ${needed}.`;
      return [diagnose('kernel-defaults', origin, message, 'Remove this sysctl.')];
    }
    const message = `The kubelet sets ${name} to ${needed} at every start, or exits if it has protectKernelDefaults.`;
    return [
      diagnose('left-out', origin, message, 'Remove this sysctl, or set it from a unit that runs after the kubelet.'),
    ];
  });

  const origin = fields.at(['protectKernelDefaults']);
  const missing = Object.entries(isProtected ? KERNEL_DEFAULTS : {}).filter(
    ([name]) => !config.sysctls.some((set) => set.name === name),
  );
  return ensureItems(config, { diagnostics, sysctls: missing.map(([name, value]) => ({ name, value, origin })) });
};
