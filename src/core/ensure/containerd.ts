// Puts the keys of `containerd.config` into the NodeConfig. Only who can see containerd's own files can write them.
import { CONFIG_FIELD, readSettings } from '../containerd/settings.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { ensureItems, type Ensurer } from './node-config.ts';

export const ensureContainerd: Ensurer = (config, { spec }, { runtime }) => {
  if (spec.value.containerd?.config === undefined) return config;
  if (runtime !== 'containerd') {
    const message = `containerd.config has no effect on a machine whose runtime is ${runtime}.`;
    return ensureItems(config, {
      gaps: [{ name: 'containerd.config', message, origin: spec.at(CONFIG_FIELD, 'key') }],
    });
  }
  const diagnostics: Diagnostic[] = [];
  const settings = readSettings(spec, CONFIG_FIELD, diagnostics);
  return ensureItems(settings.length > 0 ? { ...config, containerd: settings } : config, { diagnostics });
};
