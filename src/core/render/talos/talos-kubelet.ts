// The kubelet's settings, as Talos's `machine.kubelet`.
import { fitToImage, kubeletSettings } from '../../ensure/kubelet-files.ts';
import type { NodeConfig } from '../../ensure/node-config.ts';
import { locatedAt, overlay, within, withValue, type Located } from '../../formats/located.ts';
import { CONTROL_PLANE_ROLES, requirementsOf } from '../../k8s/selector.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { assemble, type Placed } from '../../platforms/pool-fields.ts';
import { platformConfig, type KubeletLayer } from '../../platforms/pool.ts';
import {
  CONTROL_PLANE_RESERVED,
  DEFAULTS,
  FIXED,
  SECCOMP_DEFAULT,
  SHUTDOWN_PERIODS,
  SYSTEM_RESERVED,
} from '../../platforms/talos/talos-tables.ts';
import { LABELS_FLAG } from '../../profile/node-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import { sortedEntries, sortKeys, type JsonObject } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';

const NO_SHUTDOWN_PERIODS = Object.fromEntries(Object.keys(SHUTDOWN_PERIODS).map((field) => [field, '0s']));

/** The shutdown periods are judged in the finished patch, which may have switched them off. */
export function talosBase(): KubeletLayer[] {
  const defaults = Object.entries(DEFAULTS).filter(([field]) => !(field in SHUTDOWN_PERIODS));
  return [platformConfig('Talos', { ...Object.fromEntries(defaults), ...FIXED })];
}

/** Labels are left to `machine.nodeLabels`, and taints are registered, since a worker may not change its own. */
export function kubeletSection(config: NodeConfig, profile: Profile, machine: Machine): Located<JsonObject> {
  const root = within(profile.spec, ['kubelet']);
  const systemReserved = isForControlPlane(profile) ? CONTROL_PLANE_RESERVED : SYSTEM_RESERVED;
  const base = { file: locatedAt({ ...DEFAULTS, systemReserved }, root.at([])), flags: [] };
  const { config: own, flags } = kubeletSettings(fitToImage(config, base));
  const completed = withNeededFields(own, systemReserved, machine);
  const { seccompDefault, ...fields } = completed.value;

  const parts = sortedEntries(flags.value)
    .filter(([name]) => name !== LABELS_FLAG)
    .map(([name]): Placed => [['extraArgs', name], within(flags, [name])]);
  if (Object.keys(fields).length > 0) parts.push([['extraConfig'], withValue(completed, sortKeys(fields))]);
  if (seccompDefault !== undefined) parts.push([[SECCOMP_DEFAULT], within(own, ['seccompDefault'])]);
  return assemble(root, parts);
}

/** Adds what the profile's fields would otherwise take away, or could not work without. */
function withNeededFields(own: Located<JsonObject>, reserved: JsonObject, machine: Machine): Located<JsonObject> {
  // reservedSystemCPUs takes the place of an amount of CPU.
  const { cpu: _cpu, ...withoutCpu } = reserved;
  const systemReserved = own.value.reservedSystemCPUs ? withoutCpu : reserved;
  const needs: Record<string, JsonObject> = {
    // One key of these maps replaces all the defaults.
    systemReserved: { systemReserved },
    evictionHard: { evictionHard: releaseOf(machine.kubeletVersion).defaults.evictionHard! },
    // It must equal the reservations to the byte, so those may not move with Talos's release.
    reservedMemory: { systemReserved },
    // A kubelet refuses it beside the two plain periods.
    shutdownGracePeriodByPodPriority: NO_SHUTDOWN_PERIODS,
  };
  return Object.entries(needs)
    .filter(([field]) => Object.keys(own.value[field] ?? {}).length > 0)
    .reduce((all, [field, needed]) => overlay(locatedAt(needed, own.at([field])), all), own);
}

function isForControlPlane({ spec }: Profile): boolean {
  return requirementsOf(spec.value.nodeSelector ?? {}).some(
    ({ key, operator }) => CONTROL_PLANE_ROLES.includes(key) && (operator === 'In' || operator === 'Exists'),
  );
}
