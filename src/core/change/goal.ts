// What a running node should have once these profiles are merged with what others have given it.
import { CONFIG_FILE, WRAPPER_PATH } from '../ensure/host-layout.ts';
import { evaluate } from '../check/check-profile.ts';
import { hostContent, kernelFiles, unitFiles } from '../ensure/host-content.ts';
import { heldDefaults } from '../ensure/kubelet-as-found.ts';
import { kubeletFiles } from '../ensure/kubelet-files.ts';
import { emptyConfig, type NodeConfig } from '../ensure/node-config.ts';
import { reserverOf, sizeReservations } from '../ensure/reserve.ts';
import { RESERVED_CGROUP_FIELDS } from '../ensure/reserved-cgroups.ts';
import { withValue } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { layerConfig, type EffectiveConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { Profile } from '../profile/profile.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { asWarning, newSince, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { containerdGoal, type ContainerdGoal } from './containerd/containerd-goal.ts';
import type { Wanted } from './edits.ts';
import type { HostFacts } from './facts.ts';
import type { WantedFile } from './files/file-edits.ts';
import { unknownSysctls, unmetNeeds, unwritableFiles } from './host-rules.ts';
import { inheritedProfiles, withInheritedDefaults, withInheritedLines } from './inherited.ts';
import { irqbalanceFiles } from './kernel/irqbalance.ts';
import { machineGoal, type MachineGoal } from './kernel/machine-goal.ts';
import { actorOf, hasKubeletSettings, otherOwners, ownerFrom } from './owners.ts';
import { withRegistrationAsItIs } from './kubelet/registration.ts';
import { kubeletSettingsIn, textOf } from './files/shared-files.ts';
import { touchesSupervisor } from './kubelet/supervised-kubelet.ts';
import { generationCaveats, rpsOffFiles, withGenerationAsFound } from './kernel/tuning-generation.ts';
import { machineUntuned, retunedScripts, unmetTuning } from './kernel/tuning-rules.ts';
import { missingPools, pagesOf, type WantedPage } from './kernel/wanted-pages.ts';

export interface Goal {
  wanted: Wanted;
  effective: EffectiveConfig;
  /** Absent if no profile asks anything of the node. */
  containerd?: ContainerdGoal['needs'];
  registries?: readonly RegistrySpec[] | undefined;
  kernelArguments?: NodeConfig['kernelArguments'];
  /** Why it takes a reboot, even if the arguments stay the same. */
  rebootReasons?: string[];
  pages?: WantedPage[];
  machine?: MachineGoal | undefined;
  diagnostics: Diagnostic[];
}

/** With no profiles, it is the node without what the actor has given it. */
export function goalOf(profiles: readonly Profile[], host: HostFacts): Goal {
  const { kubelet } = host;
  const machine = withGenerationAsFound(machineUntuned(profiles, host), host);
  const live = withOwnFigures(withRegistrationAsItIs(profiles.map(withoutBootParts), host), machine, host);
  const base = checkKubelet(kubelet.base, host.machine, startOf('the kubelet'));
  const alone = live.length > 0 ? evaluate(live, machine, kubelet.base) : undefined;
  const named = alone?.config;
  const inherited = inheritedProfiles(host, named);
  const merged = inherited.length > 0 ? evaluate([...inherited, ...live], machine, kubelet.base) : alone;
  if (!merged) return { wanted: leftToOthers(undefined, host), effective: base.effective, diagnostics: [] };
  if (!named) {
    const wanted = leftToOthers(withInheritedDefaults(merged.config, host), host);
    return { wanted, effective: merged.effective, diagnostics: [] };
  }

  const held = heldDefaults(merged.config, textOf(host.entry(WRAPPER_PATH)), kubelet);
  const evaluated = held ? evaluate([held, ...inherited, ...live], machine, kubelet.base) : merged;
  const { effective, profile, diagnostics } = evaluated;
  const config = withInheritedDefaults(evaluated.config, host, named);
  const name = live.map((each) => each.name).join('+');
  // The rest come from another owner's protectKernelDefaults. Those that we hold already, we must not undo.
  const sysctls = config.sysctls.filter(
    (sysctl) =>
      named.sysctls.some((each) => each.name === sysctl.name) ||
      own(host.state.sysctls, sysctl.name)?.owner === actorOf(host),
  );
  const lines = withInheritedLines({ sysctls, kernelModules: config.kernelModules }, host);
  const content = contentOf({ ...config, ...lines }, profile, host);
  const owner = ownerFrom(actorOf(host), name, named, config);
  const unreachable = touchesSupervisor(profile, config, content, host);
  if (unreachable.length > 0) {
    return { wanted: leftToOthers(undefined, host), effective: base.effective, diagnostics: unreachable };
  }
  // The distribution's own oddities are not this change's to answer for: the kubelet runs with them today.
  const ours = newSince(base.diagnostics, diagnostics).filter((found) => !isOverruledByUs(found, host));
  const containerd = containerdGoal(profile, config, content.files, host);
  return {
    containerd: containerd.needs,
    registries: profile.spec.value.registries,
    wanted: { ...content, files: containerd.files, merged: containerd.merged, owner, sysctls, modules: owner.modules },
    kernelArguments: config.kernelArguments,
    rebootReasons: retunedScripts(content.files, host),
    pages: pagesOf(config),
    machine: machineGoal(config, effective),
    effective,
    diagnostics: [
      ...withoutRunningFaults(ours, host),
      ...unmetNeeds(config, host),
      ...unmetTuning(config, host),
      ...generationCaveats(config, profile, host),
      ...missingPools(pagesOf(config), host),
      ...unwritableFiles(content.files, host),
      ...unknownSysctls(config, host),
      ...containerd.diagnostics,
    ],
  };
}

/** Before the merge with what is inherited, or figures that were rendered for another size would win. */
function withOwnFigures(profiles: readonly Profile[], machine: Machine, host: HostFacts): readonly Profile[] {
  if (!reserverOf(profiles)) return profiles;
  const { base, running } = host.kubelet;
  return sizeReservations(profiles, machine, base, { inherited: inheritedProfiles(host), running }).profiles;
}

/** A value that the kubelet ignores or exposes today must not stand in the way of other changes, repairs and rollbacks. */
function withoutRunningFaults(found: readonly Diagnostic[], { kubelet, machine }: HostFacts): Diagnostic[] {
  const fresh = new Set(newSince(checkKubelet(kubelet.running, machine, startOf('the kubelet')).diagnostics, found));
  const stillStarts = ({ effect, code }: Diagnostic): boolean =>
    effect === 'ignores' || code === 'cleartext-credential';
  return found.map((each) => (stillStarts(each) && !fresh.has(each) ? asWarning(each) : each));
}

function leftToOthers(inherited: NodeConfig | undefined, host: HostFacts): Wanted {
  const blank = emptyConfig(startOf('the kubelet'));
  const kubelet = inherited && otherOwners(host).some(hasKubeletSettings) ? inherited.kubelet : blank.kubelet;
  const config = { ...blank, kubelet, ...withInheritedLines(blank, host) };
  const files = sharedFiles(withCgroupsAsWritten(config, host), host);
  return { files, units: [], sysctls: [], modules: [] };
}

/** 0.1.0 did not clear the reserved cgroups. Where the image names none, doing so now would be drift to no purpose. */
function withCgroupsAsWritten(config: NodeConfig, host: HostFacts): NodeConfig {
  if (!config.kubelet.config.value.reservedSystemCPUs) return config;
  const written = kubeletSettingsIn((path) => (path === CONFIG_FILE ? textOf(host.entry(path)) : '')).config;
  const image = layerConfig(host.kubelet.base, releaseOf(host.machine.kubeletVersion)).config;
  const leavesCgroups =
    Boolean(written.reservedSystemCPUs) &&
    RESERVED_CGROUP_FIELDS.some((field) => !(field in written)) &&
    RESERVED_CGROUP_FIELDS.every((field) => !image[field]);
  return { ...config, kubelet: { ...config.kubelet, leavesCgroups } };
}

function sharedFiles(config: NodeConfig, host: HostFacts): WantedFile[] {
  const { files, units } = kubeletFiles(config, releaseOf(host.machine.kubeletVersion));
  return [...files, ...units.flatMap(unitFiles), ...kernelFiles(config)].map((file) => ({ ...file, source: 'shared' }));
}

function contentOf(wanted: NodeConfig, { spec }: Profile, host: HostFacts): Pick<Wanted, 'files' | 'units'> {
  const config = withCgroupsAsWritten(wanted, host);
  const { files, units } = hostContent(config, releaseOf(host.machine.kubeletVersion));
  const origin = spec.at([]);
  const ownUnits = (spec.value.units ?? []).flatMap((unit) =>
    unitFiles({ ...unit, dropIns: unit.dropIns ?? [], origin }),
  );
  const sources = new Map<string, WantedFile['source']>([
    ...[...(spec.value.files ?? []), ...ownUnits].map(({ path }) => [path, 'profile'] as const),
    ...sharedFiles(config, host).map(({ path }) => [path, 'shared'] as const),
  ]);
  const ofTuning = [...irqbalanceFiles(config.tuning, host), ...rpsOffFiles(config, host)].filter(
    ({ path }) => !sources.has(path),
  );
  const all = [...files, ...units.flatMap(unitFiles), ...ofTuning];
  return { files: all.map((file) => ({ ...file, source: sources.get(file.path) ?? 'generated' })), units };
}

/** It is the point of a change that a value in the distribution's files no longer counts. */
function isOverruledByUs({ code, file }: Diagnostic, host: HostFacts): boolean {
  return code === 'hidden-by-flag' && host.kubelet.sources.includes(file);
}

/** These act only as a node registers. A running node gets its labels and taints through the API server. */
function withoutBootParts(profile: Profile): Profile {
  const {
    bootstrap: _bootstrap,
    dedicatedTo: _dedicatedTo,
    labels: _labels,
    taints: _taints,
    openshift: _openshift,
    ...spec
  } = profile.spec.value;
  return { ...profile, spec: withValue(profile.spec, spec) };
}
