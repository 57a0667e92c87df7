// A record of format 1, which names no owners and no content, as one of today.
import {
  CONFIG_FILE,
  FLAGS_FILE,
  KUBELET_DROP_IN,
  MODULES_FILE,
  OWN_FOLDER,
  SYSCTL_FILE,
} from '../ensure/host-layout.ts';
import { own } from '../values/json.ts';
import { digestOfEntry } from './digest.ts';
import type { HostFacts } from './facts.ts';
import { emptyState, originalOf, SHARED, type FirstHostState, type HostState } from './host-state.ts';
import { RELEASED_SCRIPTS } from './released-scripts.ts';
import { kubeletSettingsIn, modulesIn, sysctlsIn, sysctlText, textOf } from './files/shared-files.ts';

const SCRIPTS = ['wrap.sh', 'refresh.sh', 'stopped.sh'].map((name) => `${OWN_FOLDER}/${name}`);
const SHARED_FILES = [CONFIG_FILE, FLAGS_FILE, KUBELET_DROP_IN, SYSCTL_FILE, MODULES_FILE, ...SCRIPTS];

/** Each change replaced the whole record then, so all of it has one owner. */
export function migrateState(old: FirstHostState, entry: HostFacts['entry'], owner: string): HostState {
  const read = (path: string): string => (own(old.files, path) ? textOf(entry(path)) : '');
  const state = { ...emptyState(), folders: old.folders };
  state.owners.push({
    id: owner,
    name: 'nodetailor 0.1.0',
    kubelet: kubeletSettingsIn(read),
    modules: modulesIn(read),
  });
  for (const [path, { hadOriginal }] of Object.entries(old.files)) {
    const digest = digestOfEntry(entry(path));
    state.files[path] = {
      owner: SHARED_FILES.includes(path) ? SHARED : owner,
      hadOriginal,
      originalMode: hadOriginal ? entry(originalOf(path))?.mode : undefined,
      written: RELEASED_SCRIPTS.find((released) => released === digest),
    };
  }
  const lines = new Map(sysctlsIn(read).map((line) => [line.name, line]));
  for (const [name, found] of Object.entries(old.sysctls)) {
    const line = lines.get(name);
    state.sysctls[name] = { owner, found, written: line && sysctlText(line.value), mayFail: line?.mayFail };
  }
  for (const [name, found] of Object.entries(old.units)) state.units[name] = { ...found, owner };
  return state;
}
