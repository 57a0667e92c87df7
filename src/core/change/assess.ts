// What it would take to give one running node these profiles, and whether that is safe.
import { FLAGS_FILE, OWN_FOLDER } from '../ensure/host-layout.ts';
import { layerConfig, type EffectiveConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Profile } from '../profile/profile.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { diagnose, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { checkBootFiles, modulesAtBoot, unitsNotRestarted } from './kernel/boot-files.ts';
import { bootSysctls } from './kernel/boot-sysctls.ts';
import { containerdChange, type ContainerdChange } from './containerd/containerd-change.ts';
import type { ContainerdNeeds } from './containerd/containerd-running.ts';
import { describeChange, type ChangeItem } from './describe-change.ts';
import { digestOf, digestOfEntry } from './digest.ts';
import { planEdits, type Edits } from './edits.ts';
import { costOf, effectsOf, type Effect } from './effects.ts';
import type { HostFacts, Observation } from './facts.ts';
import type { FileEdit, WantedFile } from './files/file-edits.ts';
import { goalOf, type Goal } from './goal.ts';
import { isEmptyState } from './host-state.ts';
import { bootCheckpoints, bootOf, refuseReboot, type ArgumentsEdit } from './kernel/kernel-arguments.ts';
import { kubeletChanges, rootDirOf, staleCheckpoints, type SettingChange } from './kubelet/kubelet-changes.ts';
import { withBaseAfter } from './kubelet/kubelet-base.ts';
import { goalOfTrial } from './kernel/machine-goal.ts';
import { threatsToUndo } from './units/own-units.ts';
import { contestedSettings, isBystander } from './owners.ts';
import { checkPlatform } from './platform-rules.ts';
import {
  crossedThresholds,
  harmToPods,
  reasonsToDrain,
  resetsMemoryManager,
  type Drain,
  type Restart,
} from './pods/pod-safety.ts';
import { recordEdits, recordTouches } from './records.ts';
import { countsOnlyAtRegistration } from './kubelet/registration.ts';
import { checkRestart, untriedEdits } from './kubelet/restart-rules.ts';
import { CONTAINERD_UNIT, restartedRuntimeUnits, vitalUnitsOf } from './units/runtime-units.ts';
import { scrubberOf, type Scrub } from './files/secret-files.ts';
import { othersPaths, readByKubelet } from './units/service-inputs.ts';
import { disabledServices, lostContainers } from './units/service-rules.ts';
import type { Transaction } from './steps.ts';
import { unitFileAt } from './units/unit-paths.ts';
import { planUpkeep, type Touch } from './upkeep.ts';

export interface Assessment {
  /** An error among them rules the change out. */
  diagnostics: Diagnostic[];
  cost: 'none' | 'restart' | 'drain' | 'reboot';
  drainReasons: string[];
  rebootReasons: string[];
  /** The kernel arguments that are ours, if the change needs a reboot. */
  boot?: ArgumentsEdit | undefined;
  /** The CPUs, pages and managers that a trial holds the node to. */
  machine?: Goal['machine'];
  changes: SettingChange[];
  /** All that a person should know to be changing. */
  items: ChangeItem[];
  effects: Effect[];
  /** Edited files that the kubelet reads. An environment file among them may change settings that `changes` lacks. */
  kubeletInputs: string[];
  /** The units, and the paths of unit files, that have to pass `systemd-analyze verify`. */
  unitsToVerify: string[];
  /** Modules that the next boot has to find. */
  bootModules: string[];
  /** What the trial holds the runtime to. The registries have their logins. */
  containerd: { needs: ContainerdNeeds; beginsToReadMirrors: boolean; unchecked: string[] };
  registries: readonly RegistrySpec[];
  /** Takes the content of files from Secrets out of a message. */
  scrub: Scrub;
  before: EffectiveConfig;
  after: EffectiveConfig;
  /** Absent if the node is already as wanted. */
  transaction: Transaction | undefined;
  /** What brings our own files and records up to date. Once that is done, the node has to be assessed again. */
  upkeep(): Touch[];
}

/** The edited files that are not nodetailor's own, and the services that read them. */
interface Reach {
  paths: string[];
  written: WantedFile[];
  kubeletInputs: string[];
  restartsRuntime: string[];
}

interface Difference {
  goal: Goal;
  before: EffectiveConfig;
  changes: SettingChange[];
  edits: Edits;
  containerd: ContainerdChange;
  scrub: Scrub;
  records: FileEdit[];
  reach: Reach;
  upkeep: (hasWork: boolean) => Touch[];
}

export type Assessor = (seen: Observation, drain: Drain) => Assessment;

const NO_EDITS = { files: [], newFolders: [], sysctls: [], modules: [], units: [], left: [] };

/** With no profiles, the goal is the node as it was found. */
export function assess(profiles: readonly Profile[], host: HostFacts, seen: Observation, drain: Drain): Assessment {
  return assessor(profiles, host)(seen, drain);
}

/** Does the costly part once, for nodes that differ only in their pods. */
export function assessor(profiles: readonly Profile[], host: HostFacts): Assessor {
  const release = releaseOf(host.machine.kubeletVersion);
  const goal = goalOf(profiles, withBaseAfter(profiles, host));
  const before = layerConfig(host.kubelet.running, release);
  // Whoever has nothing on a node and wants nothing of it does not repair what others own.
  const isIdle = profiles.length === 0 && isBystander(host);
  const differences = isIdle ? [] : kubeletChanges(before, goal.effective, release);
  // With no profile left, the kubelet returns to its own command line in any case.
  const changes = differences.filter((change) => profiles.length === 0 || !countsOnlyAtRegistration(change));
  const words = goal.kernelArguments?.words;
  const planned: Edits = isIdle ? { ...NO_EDITS, state: host.state } : planEdits(goal.wanted, host, words, goal.pages);
  const containerd = containerdChange(goal, planned, host);
  const readsMirrors = containerd.readsMirrors || host.state.readsMirrors;
  const edits = readsMirrors ? { ...planned, state: { ...planned.state, readsMirrors } } : planned;
  const asFound = layerConfig(withBaseAfter([], host).kubelet.base, release);
  const countsPages = Boolean(edits.state.pages ?? host.state.pages) && asFound.config.memoryManagerPolicy === 'Static';
  const checkpointsFrom = (config: EffectiveConfig): string[] => {
    const stale = staleCheckpoints(kubeletChanges(config, asFound, release), rootDirOf(before));
    return countsPages ? [...new Set([...stale, `${rootDirOf(before)}/memory_manager_state`])] : stale;
  };
  const checkpoints = checkpointsFrom(goal.effective);
  const records = recordEdits(edits.state, checkpoints, host);

  const upkeep = (hasWork: boolean): Touch[] => {
    const { touches, state } = planUpkeep(goal.wanted.files, host);
    const originals = (edits.rebased ?? []).flatMap(({ path, source }) =>
      source && 'content' in source ? [{ path, ...source }] : [],
    );
    if (!hasWork) return [...touches, ...originals, ...recordTouches(edits.state, checkpoints, host)];
    // Settings that are set aside come back at the next boot, so their checkpoints still count.
    const present = host.kubelet.setAsideBecause === undefined ? checkpointsFrom(before) : checkpoints;
    return [...touches, ...recordTouches(state, present, host)];
  };
  const scrub = scrubberOf(goal.wanted.files, host);
  const reach = reachOf({ goal, before, edits, containerd }, host);
  return (seen, drain) =>
    withPods({ goal, before, changes, edits, containerd, scrub, records, reach, upkeep }, host, seen, drain);
}

function reachOf(
  { goal, before, edits, containerd }: Pick<Difference, 'goal' | 'before' | 'edits' | 'containerd'>,
  host: HostFacts,
): Reach {
  const paths = othersPaths(edits.files);
  const written = goal.wanted.files.filter(({ path, source }) => source === 'profile' && paths.includes(path));
  const kubeletInputs = readByKubelet(paths, host, before);
  const restartsRuntime = restartedRuntimeUnits(paths, edits.units, host);
  if (containerd.restarts && !restartsRuntime.includes(CONTAINERD_UNIT)) restartsRuntime.unshift(CONTAINERD_UNIT);
  return { paths, written, kubeletInputs, restartsRuntime };
}

function withPods(difference: Difference, host: HostFacts, seen: Observation, offered: Drain): Assessment {
  const { goal, before, changes, edits, containerd, scrub, records } = difference;
  const [after, diagnostics] = [goal.effective, [...goal.diagnostics]];
  const rootDir = rootDirOf(before);
  const rebootReasons = edits.kernelArguments
    ? ['the kernel arguments change']
    : [...(goal.rebootReasons ?? []), ...(edits.pages?.rebootReasons ?? [])];
  const boot = rebootReasons.length > 0 ? bootOf(edits.kernelArguments, host) : undefined;
  // A drain comes before any reboot, so only the pods that it leaves have to fit afterwards.
  const drain = boot && offered === 'done' ? 'possible' : offered;
  if (boot) diagnostics.push(...refuseReboot(boot, host, goal.kernelArguments?.origin));
  const { paths, written, kubeletInputs, restartsRuntime } = difference.reach;
  const forPods = containerd.withPods(seen, drain);
  const atBoot = bootSysctls(written, edits, after.config, host);
  diagnostics.push(
    ...disabledServices(goal.wanted, host),
    ...(boot ? [] : lostContainers(restartsRuntime, written, host)),
    ...containerd.diagnostics,
    ...forPods.diagnostics,
    ...checkBootFiles(written, after.config, host),
    ...threatsToUndo(written),
    ...(boot ? [] : unitsNotRestarted(written, edits.units, host)),
    ...atBoot.diagnostics,
  );

  // A running kubelet stays healthy without its runtime. Only one that starts shows that the runtime still serves it.
  const restartsKubelet =
    boot !== undefined ||
    edits.pages !== undefined ||
    changes.length > 0 ||
    kubeletInputs.length > 0 ||
    removesWrapper(edits.files, host) ||
    restartsRuntime.length > 0;
  // An edit that nobody has tried is no danger if this change replaces it.
  const changedSinceStart = host.kubelet.changedSinceStart.filter((path) => !paths.includes(path));
  const node = { ...host, kubelet: { ...host.kubelet, changedSinceStart } };
  const pages = edits.pages?.totals ?? [];
  const restart: Restart = { host: node, seen, before: before.config, after: after.config, changes, rootDir, pages };
  if (restartsKubelet) {
    diagnostics.push(...checkRestart(restart), ...crossedThresholds(restart), ...harmToPods(restart, drain));
  }
  diagnostics.push(...contestedSettings(changes, host, seen), ...outdatedSeeds(goal.wanted.files, host));
  // After such an edit the files no longer say what runs, so "nothing changes" could be wrong.
  const writesSettings = edits.files.some(({ path, source }) => source && path.startsWith(`${OWN_FOLDER}/`));
  if (writesSettings) diagnostics.push(...untriedEdits(restart));
  const platform = checkPlatform(restart, edits, drain);
  diagnostics.push(...platform.diagnostics);
  const drainReasons = [
    ...(restartsKubelet ? reasonsToDrain(restart) : []),
    ...forPods.drainReasons,
    ...platform.drainReasons,
  ].map(scrub);

  // A change to the record alone is upkeep, unless the record begins or ends with it.
  const hasWork =
    restartsKubelet ||
    [edits.files, edits.sysctls, edits.modules, edits.units, edits.left].some((list) => list.length > 0) ||
    isEmptyState(edits.state) !== isEmptyState(host.state);
  const ofPages = resetsMemoryManager(restart) ? [`${rootDir}/memory_manager_state`] : [];
  const stale = boot ? bootCheckpoints(rootDir) : [...new Set([...staleCheckpoints(changes, rootDir), ...ofPages])];
  const transaction: Transaction = {
    ...edits,
    files: [...(edits.rebased ?? []), ...edits.files, ...records],
    untried: boot ? [] : containerd.untried,
    restartsKubelet,
    restartsRuntime,
    vitalUnits: hasWork ? vitalUnitsOf(restartsRuntime, host) : [],
    triedSysctls: boot ? [] : atBoot.tried,
    boot,
    checkpoints: stale.map((path) => ({ path, existed: host.entry(path) !== undefined })),
    oldFolders: host.state.folders,
  };
  const effects = effectsOf(transaction);
  return {
    diagnostics: tidy(diagnostics).map((each) => ({ ...each, message: scrub(each.message), fix: scrub(each.fix) })),
    cost: drainReasons.length > 0 && !boot ? 'drain' : costOf(effects),
    drainReasons,
    rebootReasons,
    boot,
    machine: goalOfTrial(goal.machine, pages, boot !== undefined),
    changes,
    items: [...argumentItems(edits), ...describeChange(restart, edits, containerd.keys, effects), ...platform.items],
    effects,
    kubeletInputs,
    unitsToVerify: unitsToVerify(written, edits),
    bootModules: modulesAtBoot(written, host),
    containerd: {
      needs: goal.containerd ?? { settings: [], registries: [] },
      beginsToReadMirrors: containerd.beginsToReadMirrors,
      unchecked: containerd.unchecked,
    },
    registries: goal.registries ?? [],
    scrub,
    before,
    after,
    transaction: hasWork ? transaction : undefined,
    upkeep: () => difference.upkeep(hasWork),
  };
}

function argumentItems({ kernelArguments }: Edits): ChangeItem[] {
  if (!kernelArguments) return [];
  const { before, after } = kernelArguments;
  return [{ kind: 'kernel-arguments', name: 'kernelArguments', before, after }];
}

/** A `Keep` file is never rewritten, which could pass for success where the profile's content has changed. */
function outdatedSeeds(files: readonly WantedFile[], host: HostFacts): Diagnostic[] {
  return files.flatMap(({ path, content, keepExisting, origin }) => {
    const known = keepExisting ? own(host.state.files, path) : undefined;
    if (!known?.written || known.hadOriginal || known.written === digestOf(content)) return [];
    if (known.written !== digestOfEntry(host.entry(path))) return [];
    const message = `${path} keeps the content that it was first given, because of ifExists: Keep.`;
    return [diagnose('needs-attention', origin, message, 'Use ifExists: Replace to update it.')];
  });
}

function removesWrapper(files: readonly FileEdit[], host: HostFacts): boolean {
  return host.kubelet.isWrapped && files.some(({ path, source }) => path === FLAGS_FILE && !source);
}

/** What goes back to how it was found is not ours to judge. Enabling a unit can close an ordering cycle. */
function unitsToVerify(written: readonly WantedFile[], { units, state }: Edits): string[] {
  const enabled = units.filter(({ name, from, to }) => to.enabled && !from.enabled && own(state.units, name));
  return [...written.map(({ path }) => path).filter(unitFileAt), ...enabled.map(({ name }) => name)];
}
