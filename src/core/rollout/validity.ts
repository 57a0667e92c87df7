// What rules a profile out for every node. What depends on a node's own files is for that node's agent to say.
import { evaluate } from '../check/check-profile.ts';
import { ownLosses } from '../check/losses.ts';
import { defaultSetup } from '../check/setup.ts';
import { locateInCluster } from '../formats/located.ts';
import { DEFAULT_VERSION } from '../kubelet/release.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { readProfile, type Profile } from '../profile/profile.ts';
import { LEAST_MARGIN_MS } from '../profile/rollout-defaults.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, errorsIn, hasErrors, startOf, type Diagnostic } from '../values/diagnostic.ts';
import type { Json } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import { settingsOf } from './settings.ts';

/** No other layer of a kubelet's configuration can make up for one of these. */
const OWN_FAULTS = new Set([
  'unknown-field',
  'wrong-type',
  'unknown-flag',
  'invalid-flag',
  'unknown-gate',
  'locked-gate',
  'forbidden-kernel-argument',
  'invalid-value',
  'suspicious-unit',
  'file-conflict',
  'cleartext-credential',
]);

/** For a profile that has passed its schema. `versions` are those of the kubelets that it selects. */
export function liveFaults(profile: Profile, versions: readonly Minor[]): Diagnostic[] {
  const { nodeSelector = {}, rollout } = profile.spec.value;
  const faults: Diagnostic[] = [];
  if (Object.keys(nodeSelector.matchLabels ?? {}).length + (nodeSelector.matchExpressions?.length ?? 0) === 0) {
    const message = 'A profile for running nodes needs a nodeSelector that is not empty.';
    const fix =
      'Name the nodes, as in nodeSelector: {matchLabels: {pool: gpu}}. For all nodes but those of the control plane, ' +
      'write nodeSelector: {matchLabels: {kubernetes.io/os: linux}}.';
    faults.push(diagnose('missing-setting', profile.spec.at(['nodeSelector']), message, fix));
  }
  const { stableForMs, verifyTimeoutMs } = settingsOf(rollout);
  if (verifyTimeoutMs < stableForMs + LEAST_MARGIN_MS) {
    const message = 'Every change would be undone: verifyTimeout must be at least 10s longer than stableFor.';
    faults.push(diagnose('conflicting-settings', profile.spec.at(['rollout']), message, 'Raise verifyTimeout.'));
  }
  const byVersion = (versions.length > 0 ? versions : [DEFAULT_VERSION]).map((each) => ownFaults(profile, each));
  return byVersion.every((found) => found.length > 0) ? [...faults, ...byVersion[0]!] : faults;
}

function ownFaults(profile: Profile, kubeletVersion: Minor): Diagnostic[] {
  const base = defaultSetup(startOf(profile.name));
  const { diagnostics } = evaluate([profile], { kubeletVersion, runtime: 'containerd' }, base);
  return diagnostics.filter(({ code, severity }) => severity === 'error' && OWN_FAULTS.has(code));
}

/** For a profile that is about to be stored. One that is stored already stays valid, so that its nodes can be repaired. */
export function valuesWithoutEffect(profile: Profile): Diagnostic[] {
  const base = defaultSetup(startOf(profile.name));
  return ownLosses(evaluate([profile], { kubeletVersion: DEFAULT_VERSION, runtime: 'containerd' }, base));
}

const verdicts = new WeakMap<ProfileSpec, { versions: string; faults: Diagnostic[] }>();

/** The errors of a profile in the cluster. The controller asks on every pass, so the answer is remembered. */
export function storedFaults(name: string, spec: ProfileSpec, versions: readonly Minor[]): Diagnostic[] {
  const known = verdicts.get(spec);
  if (known?.versions === versions.join()) return known.faults;
  const found: Diagnostic[] = [];
  const document = { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name }, spec } as Json;
  const profile = readProfile(locateInCluster(name, document), found);
  const faults = hasErrors(found) ? errorsIn(found) : liveFaults(profile, versions);
  verdicts.set(spec, { versions: versions.join(), faults });
  return faults;
}
