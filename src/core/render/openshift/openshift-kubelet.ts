// The kubelet's settings, in the form that OpenShift takes.
import { kubeletSettings } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import { removalRules } from '../../kubelet/override.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { isObject, sortKeys, type JsonObject } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';

/** The machine config operator refuses a KubeletConfig that sets one of these. */
const OPERATOR_OWNS = [
  'cgroupDriver',
  'clusterDNS',
  'clusterDomain',
  'failSwapOn',
  'featureGates',
  'memorySwap',
  'staticPodPath',
];

/** The `kubeletConfig` of a KubeletConfig object; absent if there is nothing to set. */
export function openShiftKubelet(
  config: NodeConfig,
  machine: Machine,
): { config: JsonObject | undefined; gaps: Gap[] } {
  const settings = kubeletSettings(config);
  const fields = { ...settings.config.value };
  const gaps: Gap[] = Object.keys(settings.flags.value).map((flag) => ({
    name: 'kubelet-flags',
    message: `A KubeletConfig holds only fields, and none can stand in for this --${flag}.`,
    origin: settings.flags.at([flag]),
  }));
  for (const { flag, text, at } of settings.removals ? removalRules(settings.removals) : []) {
    const message = `A KubeletConfig cannot take ${text ?? `--${flag}`} away from the kubelet.`;
    gaps.push({ name: 'kubelet-flags', message, origin: at });
  }
  for (const field of OPERATOR_OWNS.filter((name) => name in fields)) {
    gaps.push({
      name: field,
      message: `OpenShift does not let a KubeletConfig set ${field}.`,
      origin: settings.config.at([field]),
    });
    delete fields[field];
  }
  // These fields end up in the main file, where one threshold would switch the others off. A tuning brings its own.
  if (isObject(fields.evictionHard) && !config.tuning) {
    fields.evictionHard = {
      ...(releaseOf(machine.kubeletVersion).defaults.evictionHard as JsonObject),
      ...fields.evictionHard,
    };
  }
  return { config: Object.keys(fields).length > 0 ? sortKeys({ ...fields, ...CONFIG_HEADER }) : undefined, gaps };
}
