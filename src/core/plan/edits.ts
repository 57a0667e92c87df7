// The difference between a host and what is wanted of it, and what it must then remember.
import { UNIT_FOLDER } from '../ensure/host-content.ts';
import { OWN_FOLDER } from '../ensure/kubelet-files.ts';
import type { NodeFile, NodeUnit, Sysctl } from '../ensure/node-config.ts';
import { own, sortedEntries } from '../values/json.ts';
import type { HostFacts, UnitState } from './facts.ts';
import { parentsOf } from './host-rules.ts';
import { emptyState, HOME, originalOf, type HostState } from './host-state.ts';

export interface FileEdit {
  path: string;
  existed: boolean;
  /** Absent for a removal. */
  source?: { content: string; mode: number } | { copyOf: string };
}

interface SysctlEdit {
  name: string;
  from: string | undefined;
  to: string;
  mayFail: boolean;
}

export interface UnitEdit {
  name: string;
  from: UnitState;
  to: UnitState;
  /** Its files change, so it restarts if it runs. */
  isRewritten: boolean;
}

export interface Wanted {
  files: readonly NodeFile[];
  units: readonly NodeUnit[];
  sysctls: readonly Sysctl[];
  modules: readonly string[];
}

export interface Edits {
  files: FileEdit[];
  newFolders: string[];
  sysctls: SysctlEdit[];
  modules: string[];
  units: UnitEdit[];
  /** The state once these edits are made. */
  state: HostState;
}

export const KUBELET_UNIT = 'kubelet.service';

/** Whatever the host has of ours and `wanted` does not name goes back to how it was found. */
export function planEdits(wanted: Wanted, host: HostFacts): Edits {
  const state = emptyState();
  const files = fileEdits(wanted.files, host, state);
  const parents = [...new Set(Object.keys(state.files).flatMap(parentsOf))].sort();
  const newFolders = parents.filter((folder) => !host.entry(folder));
  state.folders = parents.filter((folder) => newFolders.includes(folder) || host.state.folders.includes(folder));
  return {
    files,
    newFolders,
    sysctls: sysctlEdits(wanted.sysctls, host, state),
    modules: wanted.modules.filter((name) => !host.isModuleLoaded(name)),
    units: unitEdits(wanted.units, files, host, state),
    state,
  };
}

function rewritesUnit(files: readonly FileEdit[], name: string): boolean {
  const unitPath = `${UNIT_FOLDER}/${name}`;
  return files.some(({ path }) => path === unitPath || path.startsWith(`${unitPath}.d/`));
}

export function writeEdit(path: string, content: string, mode: number, host: HostFacts): FileEdit[] {
  const entry = host.entry(path);
  const isRight = entry?.kind === 'file' && entry.content === content && entry.mode === mode;
  return isRight ? [] : [{ path, existed: entry !== undefined, source: { content, mode } }];
}

function fileEdits(files: readonly NodeFile[], host: HostFacts, state: HostState): FileEdit[] {
  const exists = (path: string): boolean => host.entry(path) !== undefined;
  const edits: FileEdit[] = [];
  for (const { path, content, mode, keepExisting } of files) {
    const known = own(host.state.files, path);
    const hadOriginal = known?.hadOriginal ?? exists(path);
    const writes = writeEdit(path, content, mode, host);
    // A file that was right when we came is not ours to take away later.
    if ((keepExisting && hadOriginal) || (!known && writes.length === 0)) continue;
    state.files[path] = { hadOriginal };
    if (hadOriginal && !known) {
      edits.push({ path: originalOf(path), existed: exists(originalOf(path)), source: { copyOf: path } });
    }
    edits.push(...writes);
  }
  for (const [path, { hadOriginal }] of sortedEntries(host.state.files)) {
    if (own(state.files, path)) continue;
    if (hadOriginal) {
      edits.push({ path, existed: exists(path), source: { copyOf: originalOf(path) } });
      edits.push({ path: originalOf(path), existed: true });
    } else if (exists(path)) {
      edits.push({ path, existed: true });
    }
  }
  return edits;
}

function sysctlEdits(sysctls: readonly Sysctl[], host: HostFacts, state: HostState): SysctlEdit[] {
  const edits: SysctlEdit[] = [];
  const set = (name: string, value: string, mayFail: boolean): void => {
    const [from, to] = [host.sysctl(name), value.trim().replace(/\s+/g, ' ')];
    if (from !== to) edits.push({ name, from, to, mayFail });
  };
  for (const { name, value, mayFail = false } of sysctls) {
    if (mayFail && host.sysctl(name) === undefined) continue;
    const known = own(host.state.sysctls, name);
    state.sysctls[name] = known === undefined ? (host.sysctl(name) ?? null) : known;
    set(name, value, mayFail);
  }
  for (const [name, found] of sortedEntries(host.state.sysctls)) {
    if (!Object.hasOwn(state.sysctls, name) && found !== null) set(name, found, true);
  }
  return edits;
}

function unitEdits(
  units: readonly NodeUnit[],
  files: readonly FileEdit[],
  host: HostFacts,
  state: HostState,
): UnitEdit[] {
  const edits: UnitEdit[] = [];
  const named = units.filter(({ name }) => name !== KUBELET_UNIT);
  for (const { name, enabled } of named) {
    const from = host.unit(name);
    const found = own(host.state.units, name) ?? from;
    state.units[name] = found;
    const isRewritten = rewritesUnit(files, name);
    const to = {
      enabled: enabled ?? found.enabled,
      // A template cannot run.
      active: (enabled ?? from.active) && !name.includes('@.'),
    };
    // An enabled unit that is not running may be a one-shot that has finished, so that alone starts nothing.
    const differs = from.enabled !== to.enabled || (from.active && !to.active);
    if (isRewritten || differs) edits.push({ name, from, to, isRewritten });
  }
  for (const [name, found] of sortedEntries(host.state.units)) {
    if (own(state.units, name)) continue;
    edits.push({ name, from: host.unit(name), to: found, isRewritten: rewritesUnit(files, name) });
  }
  return edits;
}

/** These only carry the settings, sysctls and modules that are listed by themselves. */
export function isOwnFile(path: string): boolean {
  return [OWN_FOLDER, HOME].some((folder) => path.startsWith(`${folder}/`)) || /\/(zz-)?nodetailor\.conf$/.test(path);
}
