// A kubelet takes no reserved cgroup beside reservedSystemCPUs, and some images always name both, as EKS's does.
import { locatedAt, overlay } from '../formats/located.ts';
import type { KubeletSettings } from '../kubelet/override.ts';
import { RESERVED_CGROUPS } from '../kubelet/rules/cgroups.ts';
import type { JsonObject } from '../values/json.ts';

export const RESERVED_CGROUP_FIELDS = Object.values(RESERVED_CGROUPS);

/** The fields that would take the image's cgroups away. Unless it enforces limits on them, nothing is lost. */
export function clearedCgroups({ config, leavesCgroups }: KubeletSettings): JsonObject {
  if (!config.value.reservedSystemCPUs || leavesCgroups) return {};
  const unnamed = RESERVED_CGROUP_FIELDS.filter((field) => !(field in config.value));
  return Object.fromEntries(unnamed.map((field) => [field, '']));
}

export function withClearedCgroups(settings: KubeletSettings): KubeletSettings {
  const cleared = clearedCgroups(settings);
  if (Object.keys(cleared).length === 0) return settings;
  const { config } = settings;
  return { ...settings, config: overlay(locatedAt(cleared, config.at(['reservedSystemCPUs'])), config) };
}
