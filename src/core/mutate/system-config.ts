// A provider's profile in an OperatingSystemConfig: one more target for a NodeConfig.
import { assumeMachine } from '../check/assumptions.ts';
import { evaluate } from '../check/check-profile.ts';
import { combineUnits, kernelFiles } from '../ensure/host-content.ts';
import { emptyConfig, type NodeConfig } from '../ensure/node-config.ts';
import { ensureRegistries } from '../ensure/registries.ts';
import type { Edit } from '../formats/edit.ts';
import { locatedAt, overlay, within, withValue } from '../formats/located.ts';
import { matchesLabels } from '../k8s/selector.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { releaseOf } from '../kubelet/release.ts';
import { POOL_LABEL, type Provider } from '../profile/provider.ts';
import { diagnose, newSince, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, type JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatVersion } from '../values/version.ts';
import type { Mutation, Subject } from './mutation.ts';
import { guardPool } from './pool-guard.ts';
import { kubeletVersionOf, poolNameOf } from './shoot.ts';
import { SystemContent } from './system-content.ts';
import { SystemKubelet } from './system-kubelet.ts';
import { placeRegistries } from './system-registries.ts';

const LOADERS = { '/etc/sysctl.d/': 'systemd-sysctl.service', '/etc/modules-load.d/': 'systemd-modules-load.service' };

export function ensureSystemConfig(subject: Subject, provider: Provider): Mutation {
  const purpose = getAt(subject.object.value, ['spec', 'purpose']);
  const content = new SystemContent(subject.object);
  const diagnostics: Diagnostic[] = [];
  const edits: Edit[] = [];
  const { profile } = provider;
  const isSelected = selectsPool(subject, provider, diagnostics);
  const machine = machineOf(subject, provider, []);
  if (purpose === 'reconcile') {
    if (isSelected) diagnostics.push(...ensureProfile(content, subject, provider));
    // Also for a pool that is no longer selected: losing a setting is a change too.
    const guarded = guardPool(subject, content.edits, releaseOf(machine.kubeletVersion));
    edits.push(...guarded.edits);
    diagnostics.push(...guarded.diagnostics);
  } else if (purpose === 'provision' && provider.spec.useNodeAgent && isSelected) {
    const config = ensureRegistries(emptyConfig(profile.spec.at([])), profile, machine);
    for (const file of config.files) content.ensureFile(file);
    diagnostics.push(...gapsIn(config));
  }
  return { edits: [...content.edits, ...edits], diagnostics: tidy([...diagnostics, ...content.errors]) };
}

function selectsPool({ object }: Subject, { spec: { poolSelector } }: Provider, diagnostics: Diagnostic[]): boolean {
  if (!poolSelector) return true;
  const pool = poolNameOf(object.value);
  if (pool) return matchesLabels(poolSelector, { [POOL_LABEL]: pool });
  const message = `This object has no label ${POOL_LABEL}, so poolSelector does not select it.`;
  diagnostics.push(diagnose('left-out', object.at(['metadata']), message, 'Add the label.'));
  return false;
}

function ensureProfile(content: SystemContent, subject: Subject, provider: Provider): Diagnostic[] {
  const { profile } = provider;
  const diagnostics: Diagnostic[] = [];
  const { kubelet: settings, dedicatedTo, labels, taints } = profile.spec.value;
  const needsKubelet = Boolean(settings ?? dedicatedTo ?? labels ?? taints);
  const machine = machineOf(subject, provider, needsKubelet ? diagnostics : []);
  const kubelet = new SystemKubelet(content, releaseOf(machine.kubeletVersion), subject.object.at(['spec']));
  const { config, diagnostics: found } = evaluate([profile], machine, kubelet.base);

  // Gardener's own settings are not the provider's to answer for. Ours go in the main file, so no drop-in is needed.
  const theirs = checkKubelet(kubelet.base, machine, subject.object.at(['spec'])).diagnostics;
  const ours = newSince(theirs, found).filter(({ code }) => code !== 'unusable-drop-in' && code !== 'hidden-by-flag');
  // Without Gardener's file there is nothing to check the kubelet's settings against, and none is written.
  diagnostics.push(...(kubelet.isReadable ? ours : config.diagnostics), ...gapsIn(config));

  if (kubelet.isListed) {
    kubelet.ensure(config);
  } else if (needsKubelet) {
    const message =
      "This object lists neither the kubelet's file nor its unit, so it has no place for kubelet settings.";
    diagnostics.push(
      diagnose('left-out', subject.object.at(['spec']), message, 'Set them where the kubelet is set up.'),
    );
  }
  const withMode = new Set(profile.spec.value.files?.filter(({ mode }) => mode !== undefined).map(({ path }) => path));
  const registries = machine.runtime === 'containerd' ? (profile.spec.value.registries ?? []) : [];
  const needless = placeRegistries(content, subject, registries, diagnostics);
  for (const file of config.files) {
    if (!needless.has(file.path)) content.ensureFile(file, withMode.has(file.path));
  }
  for (const file of kernelFiles(config)) {
    content.ensureFile(file);
    const [, loader] = Object.entries(LOADERS).find(([folder]) => file.path.startsWith(folder))!;
    content.restartOnChange(loader, file.path);
  }
  for (const unit of combineUnits(config.units)) content.ensureUnit(unit);
  return diagnostics;
}

function gapsIn({ gaps }: NodeConfig): Diagnostic[] {
  return gaps.map(({ origin, message }) => diagnose('cannot-express', origin, message, 'Remove it from the provider.'));
}

function machineOf({ object, cluster }: Subject, { profile: { spec } }: Provider, diagnostics: Diagnostic[]): Machine {
  const block = withValue(within(spec, ['machine']), (spec.value.machine ?? {}) as JsonObject);
  const kubeletVersion = kubeletVersionOf(object.value, cluster);
  const ofShoot = locatedAt<JsonObject>(kubeletVersion ? { kubeletVersion } : {}, object.at(['metadata']));
  const machine = assumeMachine(overlay(block, ofShoot), diagnostics);
  if (!kubeletVersion && block.value.kubeletVersion === undefined) {
    const message = `No Cluster object gives the shoot's version, so the profile was checked for kubelet ${formatVersion(machine.kubeletVersion)}.`;
    diagnostics.push(
      diagnose('needs-attention', object.at(['metadata']), message, 'Set profile.machine.kubeletVersion.'),
    );
  }
  return machine;
}
