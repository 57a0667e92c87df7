// Evaluates profiles on one machine: their node configuration, the resulting kubelet and the faults.
import { bootedMachine } from '../ensure/booted-machine.ts';
import { ensureAll } from '../ensure/ensure.ts';
import { pathConflicts } from '../ensure/host-content.ts';
import { overrideOf, resultingSetup } from '../ensure/kubelet-files.ts';
import { ensureItems, type NodeConfig } from '../ensure/node-config.ts';
import { sizeReservations } from '../ensure/reserve.ts';
import { within, withValue } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import type { EffectiveConfig, KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { foldFlags } from '../profile/fold-flags.ts';
import { inMergeOrder, mergeProfiles } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { addAll, own } from '../values/json.ts';
import { traitsOf, type Machine } from '../values/machine.ts';
import { hasControlCharacter } from '../values/names.ts';
import { OPENSHIFT, PLAIN_LINUX, type TargetTraits } from '../values/target-traits.ts';
import { selectsNode, type Labels } from '../k8s/selector.ts';
import { assumeMachine, overlayMachines, type Assumptions } from './assumptions.ts';
import { checkHugePages } from './huge-pages.ts';
import { checkKernelArguments } from './kernel-arguments.ts';

/** What one or more merged profiles come to on one machine. */
export interface Outcome {
  profile: Profile;
  /** The profiles that were merged, the winning one last. */
  merged: readonly Profile[];
  machine: Machine;
  config: NodeConfig;
  effective: EffectiveConfig;
  diagnostics: Diagnostic[];
}

/** The profiles that are judged together: each alone, or those that select a node with these labels. */
export function combinations(
  profiles: readonly Profile[],
  labels: Labels | undefined,
  diagnostics: Diagnostic[],
): Profile[][] {
  if (!labels) return profiles.map((profile) => [profile]);
  const selecting = profiles.filter(({ spec }) => selectsNode(spec.value.nodeSelector ?? {}, labels));
  addAll(diagnostics, changedSelections(profiles, selecting, labels));
  if (selecting.length > 0) return [selecting];
  for (const { name, spec } of profiles) {
    const message = `${name} does not select a node with these labels, and no other profile does.`;
    diagnostics.push(
      diagnose('no-profile-selected', spec.at(['nodeSelector']), message, 'Correct --node-labels, or leave it out.'),
    );
  }
  return [];
}

/** A node that registered with these profiles' labels would be selected by other profiles than it was rendered for. */
function changedSelections(all: readonly Profile[], selecting: readonly Profile[], labels: Labels): Diagnostic[] {
  const setters = inMergeOrder(selecting).filter(({ spec }) => spec.value.labels);
  const last = setters.at(-1);
  if (!last) return [];
  const after = setters.reduce((merged, { spec }) => ({ ...merged, ...spec.value.labels }), labels);
  return all
    .filter((profile) => selectsNode(profile.spec.value.nodeSelector ?? {}, after) !== selecting.includes(profile))
    .map(({ name }) => {
      const message = `The profiles' labels would change whether ${name} selects this node.`;
      const fix = 'Set a label that a nodeSelector names with kubectl label, or in the node pool.';
      return diagnose('profile-conflict', last.spec.at(['labels'], 'key'), message, fix);
    });
}

/** The machine that offline commands assume: the profiles' blocks, and over them what the user has said. */
export function machineFor(
  profiles: readonly Profile[],
  assumptions: Assumptions,
  diagnostics: Diagnostic[],
  traits: TargetTraits = impliedTraits(profiles),
): Machine {
  const blocks = inMergeOrder(profiles).map(({ spec }) =>
    withValue(within(spec, ['machine']), spec.value.machine ?? {}),
  );
  const machine = assumeMachine([...blocks, assumptions].reduce(overlayMachines), diagnostics);
  return { ...machine, traits, runtime: traits.runtime ?? machine.runtime };
}

/** Where no target is named, the profiles themselves show which platform they are for. */
function impliedTraits(profiles: readonly Profile[]): TargetTraits {
  const isForOpenShift = profiles.some(({ spec }) => spec.value.openshift && !spec.value.bootstrap);
  return isForOpenShift ? OPENSHIFT : PLAIN_LINUX;
}

/**
 * Merges profiles, turns them into a node's configuration, and checks the kubelet that would result on top of `base`.
 * `narrow` may take parts out of the merged profile first.
 */
export function evaluate(
  profiles: readonly Profile[],
  machine: Machine,
  base: KubeletSetup,
  narrow: (merged: Profile) => Profile = (merged) => merged,
): Outcome {
  const diagnostics: Diagnostic[] = [];
  const release = releaseOf(machine.kubeletVersion);
  const { profiles: sized, gaps, notes } = sizeReservations(profiles, machine, base);
  const folded = sized.map((each) => ({ ...each, spec: foldFlags(each.spec, release, diagnostics) }));
  const profile = narrow(mergeProfiles(folded, release, diagnostics));

  const config = ensureItems(ensureAll(profile, machine), { gaps, notes });
  const setup = resultingSetup(config, base, release);
  const { effective, diagnostics: kubeletFaults } = checkKubelet(
    setup,
    bootedMachine(config, machine),
    profile.spec.at(['machine']),
  );
  addAll(diagnostics, [
    ...config.diagnostics,
    ...pathConflicts(config, release),
    ...kubeletFaults,
    ...checkKernelArguments(profile.spec, config, machine, effective),
    ...checkHugePages(profile.spec, config, machine, effective),
    ...brokenRules(config, release),
    ...sysctlsAgainstBase(config, effective),
    ...(traitsOf(machine).ownsKubelet ? [] : unusableDropIn(config, setup, release)),
  ]);
  return { profile, merged: inMergeOrder(profiles), machine, config, effective, diagnostics };
}

function unusableDropIn(config: NodeConfig, setup: KubeletSetup, release: Release): Diagnostic[] {
  if (release.behaviours.dropInsMerge || config.kubeletService || !setup.dropIns) return [];
  const message = 'Before 1.29 a drop-in is missing or resets settings that it does not mention, so none is written.';
  const fix = 'Add spec.bootstrap, which writes one complete file, or upgrade the kubelet.';
  return [diagnose('unusable-drop-in', config.kubelet.config.at([]), message, fix)];
}

/** The ensurers know only of a profile's own protectKernelDefaults. The kubelet would exit at its next start. */
function sysctlsAgainstBase({ sysctls, kubelet }: NodeConfig, { config }: EffectiveConfig): Diagnostic[] {
  if (config.protectKernelDefaults !== true || kubelet.config.value.protectKernelDefaults === true) return [];
  return sysctls.flatMap(({ name, value, origin }) => {
    const needed = own(KERNEL_DEFAULTS, name) ?? value;
    const message = `This kubelet has protectKernelDefaults, and exits unless ${name} is ${needed}.`;
    return needed === value ? [] : [diagnose('kernel-defaults', origin, message, 'Remove this sysctl.')];
  });
}

/** The wrapper reads one rule a line, so a field that it repeats as a flag must stay on one. */
function brokenRules(config: NodeConfig, release: Release): Diagnostic[] {
  const broken = overrideOf(config, release).rules.filter(({ text = '' }) => hasControlCharacter(text));
  return broken.map(({ at }) =>
    diagnose('invalid-value', at, `${at.path} holds a line break or another control character.`, 'Remove it.'),
  );
}
