// What it would take to give one running node these profiles, and whether that is safe.
import { evaluate } from '../check/check-profile.ts';
import { hostContent, unitFiles } from '../ensure/host-content.ts';
import { OWN_FOLDER } from '../ensure/kubelet-files.ts';
import { withValue } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { layerConfig, type EffectiveConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Profile } from '../profile/profile.ts';
import { newSince, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { sortKeys } from '../values/json.ts';
import { formatMebibytes } from '../values/quantity.ts';
import { isOwnFile, KUBELET_UNIT, planEdits, writeEdit, type Edits, type FileEdit, type Wanted } from './edits.ts';
import type { HostFacts, Observation } from './facts.ts';
import { needsReboot, unknownSysctls, unmetNeeds, unreadMirrors, unwritableFiles } from './host-rules.ts';
import { HOME, isEmptyState, STATE_PATH } from './host-state.ts';
import { inheritedProfiles } from './inherited.ts';
import { describeChange, kubeletChanges, rootDirOf, staleCheckpoints, type SettingChange } from './kubelet-changes.ts';
import { allocatable, crossedThresholds, harmToPods, reasonsToDrain, type Drain, type Restart } from './pod-safety.ts';
import { checkRestart, untriedEdits } from './restart-rules.ts';
import { formatSteps, revertSteps, type Transaction } from './steps.ts';

export interface Assessment {
  /** An error among them rules the change out. */
  diagnostics: Diagnostic[];
  cost: 'none' | 'restart' | 'drain';
  drainReasons: string[];
  changes: SettingChange[];
  /** The change in words, one item a line. */
  summary: string[];
  before: EffectiveConfig;
  after: EffectiveConfig;
  /** Absent if the node is already as wanted. */
  transaction: Transaction | undefined;
}

interface Goal {
  wanted: Wanted;
  effective: EffectiveConfig;
  diagnostics: Diagnostic[];
}

interface Difference {
  goal: Goal;
  before: EffectiveConfig;
  changes: SettingChange[];
  edits: Edits;
  records: FileEdit[];
}

export type Assessor = (seen: Observation, drain: Drain) => Assessment;

const OWN_DROP_IN = 'zz-nodetailor.conf';

/** With no profiles, the goal is the node as it was found. */
export function assess(profiles: readonly Profile[], host: HostFacts, seen: Observation, drain: Drain): Assessment {
  return assessor(profiles, host)(seen, drain);
}

/** Does the costly part once, for nodes that differ only in their pods. */
export function assessor(profiles: readonly Profile[], host: HostFacts): Assessor {
  const release = releaseOf(host.machine.kubeletVersion);
  const goal = goalOf(profiles, host);
  const before = layerConfig(host.kubelet.running, release);
  const changes = kubeletChanges(before, goal.effective, release);
  const edits = planEdits(goal.wanted, host);
  const asFound = layerConfig(host.kubelet.base, release);
  const wayBack = kubeletChanges(goal.effective, asFound, release);
  const records = recordEdits(edits, staleCheckpoints(wayBack, rootDirOf(before)), host);
  return (seen, drain) => withPods({ goal, before, changes, edits, records }, host, seen, drain);
}

function withPods(difference: Difference, host: HostFacts, seen: Observation, drain: Drain): Assessment {
  const { goal, before, changes, edits, records } = difference;
  const [after, diagnostics] = [goal.effective, [...goal.diagnostics]];
  const rootDir = rootDirOf(before);

  const restartsKubelet = changes.length > 0 || changesKubeletUnit(edits.files, host);
  const restart: Restart = { host, seen, before: before.config, after: after.config, changes, rootDir };
  if (restartsKubelet) {
    diagnostics.push(...checkRestart(restart), ...crossedThresholds(restart), ...harmToPods(restart, drain));
  }
  // After such an edit the files no longer say what runs, so "nothing changes" could be wrong.
  const writesSettings = edits.files.some(({ path, source }) => source && path.startsWith(`${OWN_FOLDER}/`));
  if (writesSettings) diagnostics.push(...untriedEdits(restart));
  const drainReasons = restartsKubelet ? reasonsToDrain(restart) : [];

  const transaction: Transaction = {
    ...edits,
    files: [...edits.files, ...records],
    restartsKubelet,
    checkpoints: staleCheckpoints(changes, rootDir).map((path) => ({ path, existed: host.entry(path) !== undefined })),
    oldFolders: host.state.folders,
  };
  const hasWork = [transaction.files, edits.sysctls, edits.modules, edits.units].some((list) => list.length > 0);
  const costOfRestart = drainReasons.length > 0 ? 'drain' : 'restart';
  return {
    diagnostics: tidy(diagnostics),
    cost: restartsKubelet ? costOfRestart : 'none',
    drainReasons,
    changes,
    summary: summarise(restart, edits),
    before,
    after,
    transaction: hasWork || restartsKubelet ? transaction : undefined,
  };
}

function goalOf(profiles: readonly Profile[], host: HostFacts): Goal {
  const { machine, kubelet } = host;
  const all = [...inheritedProfiles(host), ...profiles.map(withoutBootParts)];
  const base = checkKubelet(kubelet.base, machine, startOf('the kubelet'));
  const nothing = { files: [], units: [], sysctls: [], modules: [] };
  if (all.length === 0) return { wanted: nothing, effective: base.effective, diagnostics: [] };
  const { config, effective, profile, diagnostics } = evaluate(all, machine, kubelet.base);
  if (profiles.length === 0) return { wanted: nothing, effective, diagnostics: [] };

  // The distribution's own oddities are not this change's to answer for: the kubelet runs with them today.
  const ours = newSince(base.diagnostics, diagnostics).filter((found) => !isOverruledByUs(found, host));
  const { files: plain, units } = hostContent(config, releaseOf(machine.kubeletVersion));
  const files = [...plain, ...units.flatMap(unitFiles)];
  return {
    wanted: { files, units, sysctls: config.sysctls, modules: config.kernelModules.map(({ name }) => name) },
    effective,
    diagnostics: [
      ...ours,
      ...unmetNeeds(config),
      ...unwritableFiles(files, host),
      ...unknownSysctls(config, host),
      ...needsReboot(config, host),
      ...unreadMirrors(profile, host),
    ],
  };
}

/** It is the point of a change that a value in the distribution's files no longer counts. */
function isOverruledByUs({ code, file }: Diagnostic, host: HostFacts): boolean {
  return code === 'hidden-by-flag' && host.kubelet.sources.includes(file);
}

/** These act only as a node registers. A running node gets its taints through the API server. */
function withoutBootParts(profile: Profile): Profile {
  const { bootstrap: _bootstrap, dedicatedTo: _dedicatedTo, openshift: _openshift, ...spec } = profile.spec.value;
  return { ...profile, spec: withValue(profile.spec, spec) };
}

/** A profile's own drop-in for the unit needs a restart, and so does taking away a wrapper that is in use. */
function changesKubeletUnit(files: readonly FileEdit[], host: HostFacts): boolean {
  const isUnitFile = (path: string): boolean => path.startsWith('/etc/') && path.includes(`/${KUBELET_UNIT}`);
  return files.some(
    ({ path, source }) =>
      (isUnitFile(path) && !path.endsWith(OWN_DROP_IN)) ||
      (path === `${OWN_FOLDER}/flags` && !source && host.kubelet.isWrapped),
  );
}

/** The host's memory changes in the same transaction as the rest, so it is never out of step. */
function recordEdits({ state }: Edits, checkpoints: readonly string[], host: HostFacts): FileEdit[] {
  const records = {
    [`${HOME}/revert`]: formatSteps(revertSteps(state, checkpoints)),
    [STATE_PATH]: `${JSON.stringify(sortKeys(state), null, 2)}\n`,
  };
  return Object.entries(records).flatMap(([path, content]) => {
    if (!isEmptyState(state)) return writeEdit(path, content, 0o600, host);
    return host.entry(path) ? [{ path, existed: true }] : [];
  });
}

function summarise(restart: Restart, { files, sysctls, modules, units }: Edits): string[] {
  const memory = allocatable('memory', restart);
  const isShown = ({ path }: FileEdit): boolean => !isOwnFile(path);
  return [
    ...restart.changes.map(describeChange),
    ...(memory.before === memory.after
      ? []
      : [`allocatable memory: ${formatMebibytes(memory.before)} -> ${formatMebibytes(memory.after)}`]),
    ...files.filter(isShown).map(({ path, source }) => `${source ? 'write' : 'remove'} ${path}`),
    ...sysctls.map(({ name, from, to }) => `sysctl ${name}: ${from ?? 'unset'} -> ${to}`),
    ...modules.map((name) => `load the module ${name}`),
    ...units.map(
      ({ name, to }) => `unit ${name}: ${to.enabled ? 'enabled' : 'not enabled'}, ${to.active ? 'running' : 'stopped'}`,
    ),
  ];
}
