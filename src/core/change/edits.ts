// The difference between a host and what is wanted of it, and what it must then remember.
import { KUBELET_UNIT, UNIT_FOLDER } from '../ensure/host-layout.ts';
import type { NodeUnit, Sysctl } from '../ensure/node-config.ts';
import { own, sortedEntries } from '../values/json.ts';
import type { HostFacts, UnitState } from './facts.ts';
import { planFiles, type FileEdit, type WantedFile } from './files/file-edits.ts';
import { parentsOf } from './host-rules.ts';
import { emptyState, type HostState, type Owner } from './host-state.ts';
import type { PageChange } from './kernel/huge-pages.ts';
import { planArguments, type ArgumentsEdit } from './kernel/kernel-arguments.ts';
import type { MergedFile } from './files/merged-files.ts';
import { actorOf, ownersAfter } from './owners.ts';
import { sysctlText } from './files/shared-files.ts';
import { pageChange, type WantedPage } from './kernel/wanted-pages.ts';

export interface SysctlEdit {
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
  /** Absent if the actor wants nothing any more. */
  owner?: Owner;
  files: readonly WantedFile[];
  merged?: readonly MergedFile[];
  units: readonly NodeUnit[];
  sysctls: readonly Sysctl[];
  modules: readonly string[];
}

export interface Edits {
  files: FileEdit[];
  /** Saved originals that take in what others have edited. */
  rebased?: FileEdit[];
  newFolders: string[];
  sysctls: SysctlEdit[];
  modules: string[];
  units: UnitEdit[];
  /** Absent if the node boots, and runs, with the wanted kernel arguments. */
  kernelArguments?: ArgumentsEdit | undefined;
  /** Absent if the node has the wanted huge pages. */
  pages?: PageChange | undefined;
  /** Files and sysctls that stop being ours, and stay as somebody else has set them. */
  left: string[];
  /** The state once these edits are made. */
  state: HostState;
}

/** Whatever the actor owns and `wanted` does not name goes back to how it was found. Other owners' entries stay. */
export function planEdits(
  wanted: Wanted,
  host: HostFacts,
  words: readonly string[] = [],
  wantedPages: readonly WantedPage[] = [],
): Edits {
  const { edits: files, rebased, records, left } = planFiles(wanted.files, wanted.merged ?? [], host);
  const state: HostState = { ...emptyState(), files: records };
  const parents = [...new Set(Object.keys(records).flatMap(parentsOf))].sort();
  const needed = new Set(files.filter(({ source }) => source).flatMap(({ path }) => parentsOf(path)));
  const newFolders = parents.filter((folder) => needed.has(folder) && !host.entry(folder));
  state.folders = parents.filter((folder) => newFolders.includes(folder) || host.state.folders.includes(folder));
  const sysctls = sysctlEdits(wanted.sysctls, host, state, left);
  const units = unitEdits(wanted.units, files, host, state);
  const { edit: kernelArguments, record: boot } = planArguments(words, host);
  if (boot) state.boot = boot;
  const change = pageChange(wantedPages, host, host.state.pages);
  const pages = change.set.length > 0 ? change : undefined;
  if (change.record) state.pages = change.record;
  left.push(...change.left);
  state.owners = ownersAfter(host, wanted.owner, state);
  const modules = wanted.modules.filter((name) => !host.isModuleLoaded(name));
  return { files, rebased, newFolders, sysctls, modules, units, kernelArguments, pages, left, state };
}

function rewritesUnit(files: readonly FileEdit[], name: string): boolean {
  const unitPath = `${UNIT_FOLDER}/${name}`;
  return files.some(({ path }) => path === unitPath || path.startsWith(`${unitPath}.d/`));
}

function sysctlEdits(sysctls: readonly Sysctl[], host: HostFacts, state: HostState, left: string[]): SysctlEdit[] {
  const edits: SysctlEdit[] = [];
  const owner = actorOf(host);
  for (const { name, value, mayFail = false } of sysctls) {
    const [from, to] = [host.sysctl(name), sysctlText(value)];
    if (mayFail && from === undefined) continue;
    const known = own(host.state.sysctls, name);
    state.sysctls[name] = { owner, found: known ? known.found : (from ?? null), written: to, mayFail };
    if (from !== to) edits.push({ name, from, to, mayFail });
  }
  for (const [name, known] of sortedEntries(host.state.sysctls)) {
    if (Object.hasOwn(state.sysctls, name)) continue;
    const from = host.sysctl(name);
    if (known.owner !== owner) state.sysctls[name] = known;
    else if (known.found === null || from === undefined || from === known.found) continue;
    else if (from === (known.written ?? from)) edits.push({ name, from, to: known.found, mayFail: true });
    else left.push(`the sysctl ${name}`);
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
    const known = own(host.state.units, name);
    const found = known ?? from;
    const setsEnabled = enabled !== undefined;
    state.units[name] = { enabled: found.enabled, active: found.active, owner: actorOf(host), setsEnabled };
    // Without `enabled`, only what an earlier revision switched is switched back. 0.1.0 did not record that.
    const mayHaveSwitched = known !== undefined && known.setsEnabled !== false;
    const otherwise = mayHaveSwitched ? found.enabled : from.enabled && !from.isStatic;
    const isRewritten = rewritesUnit(files, name);
    const to = {
      enabled: enabled ?? otherwise,
      // A template cannot run.
      active: (enabled ?? from.active) && !name.includes('@.'),
    };
    // An enabled unit that is not running may be a one-shot that has finished, so that alone starts nothing.
    const differs = (from.enabled !== to.enabled && !from.isStatic) || (from.active && !to.active);
    if (isRewritten || differs) edits.push({ name, from, to, isRewritten });
  }
  for (const [name, { owner, ...found }] of sortedEntries(host.state.units)) {
    if (own(state.units, name)) continue;
    if (owner !== actorOf(host)) state.units[name] = { ...found, owner };
    else edits.push({ name, from: host.unit(name), to: found, isRewritten: rewritesUnit(files, name) });
  }
  return edits;
}
