// What a change does to the running containerd: the keys that differ, whether it restarts, and what speaks against that.
import { broughtFaults } from '../../containerd/brought-faults.ts';
import { asksForDriver } from '../../containerd/cgroup-driver.ts';
import { loadConfig, type LoadedConfig } from '../../containerd/load.ts';
import { CONFIG_PATH_KEY, formatKey, MAIN_FILE } from '../../containerd/names.ts';
import { HOME } from '../../ensure/host-layout.ts';
import { asWarning, diagnose, startOf, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { getAt, own, sameJson, startsWithPath, type Path } from '../../values/json.ts';
import { missingPrograms, othersRegistries, untriedHandlers } from './containerd-caveats.ts';
import { daemonOf, filesAfter, loadPresent, placeOf, type Daemon } from './containerd-files.ts';
import { differingKeys, keyChange, type KeyChange } from './containerd-keys.ts';
import { strandingOf } from './containerd-pods.ts';
import { lacksOf, runningOn, runningValue, type Lack, type Running } from './containerd-running.ts';
import { untriedByContainerd, untriedFiles } from './containerd-untried.ts';
import type { Edits } from '../edits.ts';
import type { HostFacts, Observation } from '../facts.ts';
import type { Goal } from '../goal.ts';
import { RESCUE_COMMAND } from '../host-state.ts';
import type { Drain } from '../pods/pod-safety.ts';
import { CONTAINERD_UNIT, restartedRuntimeUnits } from '../units/runtime-units.ts';
import { othersPaths } from '../units/service-inputs.ts';
import { textOf } from '../files/shared-files.ts';
import type { UntriedFile } from '../steps.ts';
import { shapesUnit } from '../units/unit-paths.ts';

export interface ContainerdChange {
  keys: KeyChange[];
  restarts: boolean;
  /** Once the change is made, the daemon reads our mirrors. */
  readsMirrors: boolean;
  /** It did not before, so none of them has been used yet. */
  beginsToReadMirrors: boolean;
  untried: UntriedFile[];
  unchecked: string[];
  diagnostics: Diagnostic[];
  withPods(seen: Observation, drain: Drain): { diagnostics: Diagnostic[]; drainReasons: string[] };
}

const NO_CHANGE: ContainerdChange = {
  keys: [],
  restarts: false,
  readsMirrors: false,
  beginsToReadMirrors: false,
  untried: [],
  unchecked: [],
  diagnostics: [],
  withPods: () => ({ diagnostics: [], drainReasons: [] }),
};

interface Comparison {
  goal: Goal;
  edits: Edits;
  host: HostFacts;
  running: Running;
  present: LoadedConfig;
  after: LoadedConfig;
}

export function containerdChange(goal: Goal, edits: Edits, host: HostFacts): ContainerdChange {
  const { settings = [], registries = [] } = goal.containerd ?? {};
  const paths = othersPaths(edits.files);
  const editsKeys = paths.some((path) => isMerged(path, edits, host));
  const isRestarted = editsKeys || restartedRuntimeUnits(paths, edits.units, host).includes(CONTAINERD_UNIT);
  const daemon = isRestarted || settings.length + registries.length > 0 ? daemonOf(host) : undefined;
  if (!daemon) return { ...NO_CHANGE, restarts: editsKeys };

  // Which file it reads instead shows only in the trial.
  if (isRestarted && leavesItsFile(daemon, edits, host)) return { ...NO_CHANGE, restarts: true };

  const running = runningOn(host, daemon);
  const lacks = lacksOf(running, { settings, registries }, host);
  const readsMirrors = registries.length > 0;
  if (!isRestarted && lacks.length === 0) {
    const { loaded } = running;
    const diagnostics =
      settings.length > 0 ? newFaults({ goal, edits, host, running, present: loaded, after: loaded }) : [];
    return { ...NO_CHANGE, readsMirrors, diagnostics };
  }
  const after = loadConfig(filesAfter(edits.files, host, daemon), daemon.release);
  const comparison = { goal, edits, host, running, present: loadPresent(host, daemon), after };
  const isOnlyAnUpgrade = settings.length === 0 && registries.length > 0 && hasEarlierMirrors(edits, host);
  if (isOnlyAnUpgrade) return { ...NO_CHANGE, diagnostics: unusedMirrors(lacks, comparison) };

  return {
    keys: keysOf(lacks, comparison),
    restarts: true,
    readsMirrors,
    beginsToReadMirrors: readsMirrors && lacks.some(({ path }) => startsWithPath(path, CONFIG_PATH_KEY)),
    untried: untriedFiles(running, host),
    unchecked: untriedHandlers(comparison),
    diagnostics: [
      ...unrestartable(daemon, comparison),
      ...newFaults(comparison),
      ...missingPrograms(comparison),
      ...othersRegistries(comparison, originOf(CONFIG_PATH_KEY, goal, daemon)),
      ...untried(lacks, comparison),
    ],
    withPods: (seen, drain) => harmToPods(comparison, seen, drain),
  };
}

function isMerged(path: string, { state }: Edits, host: HostFacts): boolean {
  return (own(state.files, path) ?? own(host.state.files, path))?.merged !== undefined;
}

/** Whether a file of its unit stops naming the file that it runs with. */
function leavesItsFile({ configFile }: Daemon, { files }: Edits, host: HostFacts): boolean {
  return files.some(({ path, source }) => {
    if (configFile === MAIN_FILE || !shapesUnit(path, CONTAINERD_UNIT)) return false;
    const after = source && ('copyOf' in source ? textOf(host.entry(source.copyOf)) : source.content);
    return textOf(host.entry(path)).includes(configFile) && !after?.includes(configFile);
  });
}

function isSecretFile(path: string, edits: Edits, host: HostFacts): boolean {
  return [host.state, edits.state].some(({ files }) => own(files, path)?.isSecret === true);
}

/** 0.1.0 wrote these mirrors without asking the daemon, and nothing else is to change. An upgrade restarts no node. */
function hasEarlierMirrors(edits: Edits, host: HostFacts): boolean {
  const isOurs = Object.keys(host.state.files).some(
    (path) => path.endsWith('/hosts.toml') && own(edits.state.files, path),
  );
  const editsMore = edits.files.some(({ path }) => !path.startsWith(`${HOME}/`) && !isMerged(path, edits, host));
  return isOurs && !host.state.readsMirrors && !editsMore;
}

function unusedMirrors(lacks: readonly Lack[], { goal, running }: Comparison): Diagnostic[] {
  const at = originOf(CONFIG_PATH_KEY, goal, running.daemon);
  const fix =
    'Change a mirror, or set config_path in spec.containerd.config. That restarts containerd, one turn at a time.';
  if (lacks.some(({ isCertain }) => isCertain) || lacks.length === 0) {
    const message = 'containerd does not use the mirrors, or will not once it restarts: config_path is not in effect.';
    return [diagnose('not-on-this-node', at, message, fix)];
  }
  const message = 'Not verified: that containerd uses the mirrors. Its config_path may have been set after it started.';
  return [diagnose('needs-attention', at, message, fix)];
}

function originOf(path: Path, { containerd }: Goal, daemon: Daemon): Position {
  const setting = containerd?.settings.find((each) => startsWithPath(each.path, path));
  if (setting) return setting.origin;
  const asksForAny = containerd && containerd.settings.length + containerd.registries.length > 0;
  return asksForAny ? containerd.origin : startOf(daemon.configFile);
}

/** A file that a profile spells out is listed as a file, and its content is not shown. */
function keysOf(lacks: readonly Lack[], { goal, edits, host, running, present, after }: Comparison): KeyChange[] {
  const wholeFiles = edits.files.map(({ path }) => path).filter((path) => !isMerged(path, edits, host));
  const keysFrom = (isSource: (path: string) => boolean): Set<string> => {
    const keys = [...running.keys, ...present.keys, ...after.keys];
    return new Set(
      keys.filter(({ file }) => [file, placeOf(file, host)].some(isSource)).map(({ path }) => formatKey(path)),
    );
  };
  const [unlisted, secret] = [
    keysFrom((path) => wholeFiles.includes(path)),
    keysFrom((path) => isSecretFile(path, edits, host)),
  ];
  for (const { path } of goal.containerd?.settings ?? []) unlisted.delete(formatKey(path));

  const edited = differingKeys(present.config, after.config).filter((path) => !unlisted.has(formatKey(path)));
  const paths = new Map([...edited, ...lacks.map(({ path }) => path)].map((path) => [formatKey(path), path]));
  return [...paths].map(([name, path]) => {
    const [has, gets] = [runningValue(running, path), getAt(after.config, path)];
    return keyChange(path, sameJson(has, gets) ? getAt(present.config, path) : has, gets, secret.has(name));
  });
}

function unrestartable(daemon: Daemon, { goal }: Comparison): Diagnostic[] {
  if (daemon.unit !== undefined) return [];
  const message = `The kubelet's containerd is not the process of ${CONTAINERD_UNIT}, so it cannot be restarted safely.`;
  const fix = `Edit ${daemon.configFile} through whatever starts it.`;
  return [diagnose('not-on-this-node', originOf([], goal, daemon), message, fix)];
}

/** A file that a profile spells out, or that goes back as found, has its trial for a judge. */
function newFaults({ goal, edits, host, running, present, after }: Comparison): Diagnostic[] {
  const { daemon } = running;
  const faults = broughtFaults({
    release: daemon.release,
    running: running.loaded,
    present,
    after,
    wanted: goal.containerd?.settings ?? [],
    hidesNames: after.order.some((path) => isSecretFile(path, edits, host)),
    originOf: (path) => originOf(path, goal, daemon),
  });
  const found = [...after.diagnostics, ...faults];
  const hasKeys = Boolean(goal.containerd?.settings.length);
  const setsPath = Boolean(goal.wanted.merged?.length);
  return found.map((each) => (hasKeys || (setsPath && each.effect === 'refuses') ? each : asWarning(each)));
}

function untried(lacks: readonly Lack[], { goal, edits, host, running, present, after }: Comparison): Diagnostic[] {
  const { settings = [], registries = [] } = goal.containerd ?? {};
  return untriedByContainerd({
    running,
    present,
    wanted: [...settings.map(({ path }) => path), ...(registries.length > 0 ? [CONFIG_PATH_KEY] : [])],
    isAwaited: lacks.some(({ path }) => sameJson(getAt(present.config, path), getAt(after.config, path))),
    replaced: running.daemon.changedSinceStart.filter((name) =>
      edits.files.some(({ path }) => [name, placeOf(name, host)].includes(path) && !isMerged(path, edits, host)),
    ),
  });
}

function harmToPods(
  { goal, host, running, after }: Comparison,
  seen: Observation,
  drain: Drain,
): ReturnType<ContainerdChange['withPods']> {
  if (after.diagnostics.length > 0) return { diagnostics: [], drainReasons: [] };
  const asksRuntime =
    running.daemon.release.major >= 2 && asksForDriver(goal.effective.config, host.machine.kubeletVersion);
  const kubeletDriver = asksRuntime ? undefined : goal.effective.config.cgroupDriver;
  const { refusals, drainReasons, beyondDrain } = strandingOf(running, after.config, kubeletDriver, seen.pods);
  const wayOut = goal.wanted.owner
    ? 'Give it to new nodes instead, with nodetailor render.'
    : `Drain the node, and run on it: ${RESCUE_COMMAND}`;
  const diagnostics = refusals.map(({ path, reason }) =>
    diagnose('needs-new-node', originOf(path, goal, running.daemon), `${reason}.`, wayOut),
  );
  const at = startOf('the node');
  if (beyondDrain.length > 0) {
    const message = `Even drained, the node would lose pods: ${beyondDrain.join('; ')}.`;
    diagnostics.push(diagnose('needs-drain', at, message, 'Take those pods off the node first.'));
  } else if (drain === 'impossible' && drainReasons.length > 0) {
    const message = `This change needs a drain: ${drainReasons.join('; ')}.`;
    diagnostics.push(diagnose('needs-drain', at, message, wayOut));
  }
  return { diagnostics, drainReasons };
}
