// Adds a profile's `hugepages` to its NodeConfig.
import type { Ensurer } from './node-config.ts';

export const ensureHugePages: Ensurer = (config, { spec }) => {
  const pages = spec.value.hugepages ?? [];
  if (pages.length === 0) return config;
  return { ...config, hugePages: pages.map((page, index) => ({ ...page, origin: spec.at(['hugepages', index]) })) };
};
