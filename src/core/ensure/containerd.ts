// Puts the keys of `containerd.config` into the NodeConfig. Only who can see containerd's own files can write them.
import { MAIN_FILE } from '../containerd/names.ts';
import { CONFIG_FIELD, readSettings } from '../containerd/settings.ts';
import { describePosition, diagnose, type Diagnostic } from '../values/diagnostic.ts';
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
  const index = spec.value.files?.findIndex(({ path }) => path === MAIN_FILE) ?? -1;
  if (index >= 0 && settings.length > 0) {
    const message = `${MAIN_FILE} is written whole here, and by key in containerd.config (${describePosition(spec.at(CONFIG_FIELD, 'key'))}).`;
    const fix = "Move this file's keys into containerd.config, or those keys into this file.";
    diagnostics.push(diagnose('file-conflict', spec.at(['files', index, 'path']), message, fix));
  }
  return ensureItems(settings.length > 0 ? { ...config, containerd: settings } : config, { diagnostics });
};
