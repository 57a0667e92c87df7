// Finds every fault in a set of inputs.
import { readFlagText, type Argument } from '../formats/flag-file.ts';
import type { InputFile } from '../formats/source.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import type { EffectiveConfig, KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import { selectorClashes } from '../platforms/performance-profile.ts';
import type { Profile } from '../profile/profile.ts';
import { asWarning, diagnose, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import type { Labels } from '../k8s/selector.ts';
import type { Minor } from '../values/version.ts';
import { readAssumptions, type Assumptions, type MachineOptions } from './assumptions.ts';
import { combinations, evaluate, machineFor } from './check-profile.ts';
import { checkLayers, fileLayer, kubeletDriver, readContainerdVersion, type Layer } from './containerd.ts';
import { checkContent } from './content/content.ts';
import { gather, inputsOf, type Group, type Part } from './gather.ts';
import { checkHosts } from './hosts.ts';
import { reportGaps, withOwnLossesAsErrors } from './losses.ts';
import { hostsWarnings } from './mirror-warnings.ts';
import { explainPlaceholders } from './placeholders.ts';
import { profilesOf, repeatedNames } from './profiles.ts';
import { setupOf } from './setup.ts';

export interface CheckOptions extends MachineOptions {
  /** The kubelet's command line, as one string. */
  flags?: string | undefined;
  /** Such as `1.7`. Without it, a configuration is checked against every release that reads its version. */
  containerdVersion?: string | undefined;
  /** Layer all the inputs as one kubelet would, instead of checking each alone. */
  asNode?: boolean | undefined;
  /** Check the merge of the profiles that select a node with these labels. */
  nodeLabels?: Labels | undefined;
}

interface CheckReport {
  diagnostics: Diagnostic[];
  /** The kubelet versions that were checked against. */
  versions: Minor[];
  /** Profiles that `nodeLabels` did not select, and that were only read. */
  unselected: string[];
}

/** Finds every fault in the inputs. */
export function checkInputs(sources: readonly (InputFile | InputFolder)[], options: CheckOptions): CheckReport {
  const checker = new Checker(options);
  if (options.asNode || options.nodeLabels || sources.length === 0) {
    checker.checkGroups(sources.flatMap(gather));
  } else {
    // One file at a time, so that a long list never has to be in memory at once.
    for (const source of sources) checker.checkGroups(gather(source));
  }
  const diagnostics = tidy([...checker.diagnostics, ...selectorClashes(checker.performanceProfiles)]);
  return { diagnostics, unselected: checker.unselected, versions: [...checker.versions].sort((a, b) => a - b) };
}

function isKubeletPart({ kind }: Part): boolean {
  return kind === 'kubelet-config' || kind === 'drop-ins' || kind === 'flags';
}

function hasKubeletConfig(parts: readonly Part[]): boolean {
  return parts.some(({ kind }) => kind === 'kubelet-config');
}

function containerdLayers(parts: readonly Part[]): Layer[] {
  return parts.flatMap((part) =>
    part.kind === 'containerd' ? fileLayer(part.document.at([]).file, part.document, part.text) : [],
  );
}

class Checker {
  readonly diagnostics: Diagnostic[] = [];
  readonly versions = new Set<Minor>();
  readonly unselected: string[] = [];
  readonly performanceProfiles: Profile[] = [];
  private readonly assumptions: Assumptions;
  private readonly extraFlags: Argument[];
  private readonly containerdVersion: string | undefined;

  constructor(private readonly options: CheckOptions) {
    this.assumptions = readAssumptions(options, this.diagnostics);
    this.extraFlags = readFlagText('--flags', options.flags ?? '', this.diagnostics);
    this.containerdVersion = readContainerdVersion(options.containerdVersion, this.diagnostics);
  }

  checkGroups(groups: readonly Group[]): void {
    const found = groups.flatMap((group) => group.diagnostics);
    const parts = groups.flatMap((group) => group.parts);
    const profiles = profilesOf(parts, found);
    this.performanceProfiles.push(...profiles.filter((profile) => profile.performanceProfile));
    const { asNode, nodeLabels } = this.options;
    const sets = asNode && !nodeLabels && profiles.length > 0 ? [profiles] : combinations(profiles, nodeLabels, found);

    // Separate files may be for separate clusters, unless their profiles are merged.
    found.push(
      ...repeatedNames(profiles, ({ spec }) => spec.at([]).file),
      ...sets.flatMap((set) => repeatedNames(set)),
    );
    if (nodeLabels) {
      this.unselected.push(...profiles.filter((profile) => !sets[0]?.includes(profile)).map(({ name }) => name));
    }
    for (const part of parts) {
      if (part.kind === 'hosts') found.push(...checkHosts(part.document), ...hostsWarnings(part.document));
    }
    for (const set of sets) this.checkProfiles(set, asNode ? parts : [], found);
    if (groups.length === 0 || (asNode && sets.length === 0)) {
      this.checkKubeletParts(parts, groups[0]?.name ?? '--flags', found);
    } else if (!asNode) {
      for (const group of groups) this.checkGroupAlone(group, found);
    }
    const flags = { kind: 'flags', args: this.extraFlags } as const;
    for (const diagnostic of explainPlaceholders([...inputsOf(parts), flags], found)) this.diagnostics.push(diagnostic);
  }

  /** A kubeadm file's flags belong with its configuration, but the configurations of a list do not belong together. */
  private checkGroupAlone({ name, parts }: Group, found: Diagnostic[]): void {
    const configs = parts.filter((part) => part.kind === 'kubelet-config');
    if (configs.length > 1) for (const config of configs) this.checkKubeletParts([config], name, found);
    else if (parts.some(isKubeletPart)) this.checkKubeletParts(parts, name, found);
    else if (parts.some(({ kind }) => kind === 'containerd')) {
      const machine = machineFor([], this.assumptions, found);
      found.push(...checkLayers(containerdLayers(parts), { machine, release: this.containerdVersion }));
    }
  }

  private checkProfiles(profiles: Profile[], baseParts: readonly Part[], found: Diagnostic[]): void {
    const machine = this.machineFor(profiles, found);
    const base = setupOf(baseParts, this.extraFlags, releaseOf(machine.kubeletVersion), profiles[0]!.spec.at([]));
    const outcome = evaluate(profiles, machine, base);
    for (const diagnostic of withOwnLossesAsErrors(outcome, profiles.length)) found.push(diagnostic);
    const { containerdVersion } = this;
    const node = {
      layers: containerdLayers(baseParts),
      hasKubeletConfig: hasKubeletConfig(baseParts),
      containerdVersion,
    };
    found.push(...reportGaps(outcome), ...checkContent(outcome, node));
  }

  private checkKubeletParts(parts: readonly Part[], name: string, found: Diagnostic[]): void {
    const machine = this.machineFor([], found);
    const setup = setupOf(parts, this.extraFlags, releaseOf(machine.kubeletVersion), startOf(name));
    const { effective, diagnostics } = checkKubelet(setup, machine, startOf(name));
    for (const diagnostic of diagnostics) found.push(diagnostic);
    found.push(...unseenSysctls(effective), ...oldDropIns(setup, machine));
    const layers = containerdLayers(parts);
    if (layers.length === 0) return;
    const kubelet = kubeletDriver(effective, machine, hasKubeletConfig(parts));
    found.push(...checkLayers(layers, { machine, kubelet, release: this.containerdVersion }));
  }

  private machineFor(profiles: readonly Profile[], found: Diagnostic[]): Machine {
    const machine = machineFor(profiles, this.assumptions, found);
    this.versions.add(machine.kubeletVersion);
    return machine;
  }
}

/** A profile brings these sysctls along. A kubelet's own files say nothing about them. */
function unseenSysctls(effective: EffectiveConfig): Diagnostic[] {
  if (effective.config.protectKernelDefaults !== true) return [];
  const origin = effective.originOf(['protectKernelDefaults']);
  if (origin.layer === 'default') return [];
  const settings = Object.entries(KERNEL_DEFAULTS).map(([name, value]) => `${name}=${value}`);
  const message = 'With protectKernelDefaults the kubelet exits after a reboot unless a sysctl file sets six values.';
  const fix = `Make sure that /etc/sysctl.d sets ${settings.join(', ')}. A NodeProfile renders them by itself.`;
  return [asWarning(diagnose('kernel-defaults', origin.at, message, fix))];
}

function oldDropIns({ dropIns = [] }: KubeletSetup, machine: Machine): Diagnostic[] {
  if (releaseOf(machine.kubeletVersion).behaviours.dropInsMerge) return [];
  const message = 'Before 1.29 a drop-in may reset values of the main file that it does not mention.';
  return dropIns.map((dropIn) =>
    asWarning(diagnose('unusable-drop-in', dropIn.at([]), message, 'Use one complete file.')),
  );
}
