import { locatedAt, overlay, within, withValue, type Located } from '../formats/located.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { releaseOf } from '../kubelet/release.ts';
import { reservedMemory, sum } from '../kubelet/reservations.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { formatPath, getAt, mergeByKey, own, type JsonObject } from '../values/json.ts';
import { formatBytes } from '../values/quantity.ts';
import { listOf } from '../values/wording.ts';
import { ensureItems, type Ensurer, type NodeConfig } from './node-config.ts';

const MEMORY_TERMS = [
  ['kubeReserved', 'memory'],
  ['systemReserved', 'memory'],
  ['evictionHard', 'memory.available'],
];

/** Expects a profile whose flags have been folded into fields. */
export const ensureKubelet: Ensurer = (config, { spec }) => {
  const { config: fields = {}, flags = {} } = spec.value.kubelet ?? {};
  const kubelet = {
    config: overlay(config.kubelet.config, withValue(within(spec, ['kubelet', 'config']), fields)),
    flags: overlay(config.kubelet.flags, withValue(within(spec, ['kubelet', 'flags']), flags)),
  };
  return { ...config, kubelet };
};

/** Sets kubelet fields that nothing has set yet. */
export function withKubeletDefaults(config: NodeConfig, defaults: Located<JsonObject>): NodeConfig {
  return { ...config, kubelet: { ...config.kubelet, config: overlay(defaults, config.kubelet.config) } };
}

/** The Static memory manager wants the reserved total spelt out again, to the byte. */
export const ensureReservedMemory: Ensurer = (config, _profile, machine) => {
  const { config: fields } = config.kubelet;
  if (fields.value.memoryManagerPolicy !== 'Static') return config;
  const at = fields.at(['memoryManagerPolicy']);

  const unnamed = MEMORY_TERMS.filter((path) => getAt(fields.value, path) === undefined).map(formatPath);
  const diagnostics: Diagnostic[] = [];
  if (unnamed.length > 0) {
    const message = `reservedMemory is right only if the image leaves ${listOf(unnamed)} at the default.`;
    diagnostics.push(diagnose('needs-attention', at, message, 'Set them in the profile too ("0" reserves nothing).'));
  }

  const withDefaults = mergeByKey(
    { evictionHard: releaseOf(machine.kubeletVersion).defaults.evictionHard! },
    fields.value,
  );
  const terms = reservedMemory(withDefaults, machine.memory);
  const limits = terms && sum(terms) > 0n ? { memory: formatBytes(sum(terms)) } : undefined;
  const derived: JsonObject = limits ? { reservedMemory: [{ numaNode: 0, limits }] } : {};
  return ensureItems(withKubeletDefaults(config, locatedAt(derived, at)), { diagnostics });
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
      diagnose(
        'needs-attention',
        origin,
        message,
        'Remove this sysctl, or set it from a unit that runs after the kubelet.',
      ),
    ];
  });

  const origin = fields.at(['protectKernelDefaults']);
  const missing = Object.entries(isProtected ? KERNEL_DEFAULTS : {}).filter(
    ([name]) => !config.sysctls.some((set) => set.name === name),
  );
  return ensureItems(config, { diagnostics, sysctls: missing.map(([name, value]) => ({ name, value, origin })) });
};
