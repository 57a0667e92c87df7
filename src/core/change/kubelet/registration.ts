// The kubelet settings that count only as a node registers. On a running node they would cost a restart, and do nothing.
import { withValue } from '../../formats/located.ts';
import { TAINTS_FLAG } from '../../k8s/taint.ts';
import { normaliseFlag } from '../../profile/fold-flags.ts';
import { flagKeyIn, LABELS_FLAG } from '../../profile/node-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import type { HostFacts } from '../facts.ts';
import type { SettingChange } from './kubelet-changes.ts';
import { actorOf } from '../owners.ts';

type Kubelet = NonNullable<ProfileSpec['kubelet']>;

const TAINTS_FIELD = 'registerWithTaints';

function isRegistrationFlag([name]: [string, string]): boolean {
  return [LABELS_FLAG, TAINTS_FLAG].includes(normaliseFlag(name));
}

export function countsOnlyAtRegistration({ name }: SettingChange): boolean {
  return name === `--${LABELS_FLAG}` || name === TAINTS_FIELD;
}

/** The profiles without these settings, except for those that 0.1.0 wrote: to take them out would be drift. */
export function withRegistrationAsItIs(profiles: readonly Profile[], host: HostFacts): Profile[] {
  const { config = {}, flags = {} } = host.state.owners.find(({ id }) => id === actorOf(host))?.kubelet ?? {};
  const written: Kubelet = {
    config: Object.fromEntries(Object.entries(config).filter(([field]) => field === TAINTS_FIELD)),
    flags: Object.fromEntries(Object.entries(flags).filter(isRegistrationFlag)),
  };
  return profiles.map((profile, index) => withRegistration(profile, index === 0 ? written : {}));
}

function withRegistration(profile: Profile, written: Kubelet): Profile {
  const { kubelet } = profile.spec.value;
  const { [TAINTS_FIELD]: _taints, ...config } = kubelet?.config ?? {};
  const flags = Object.entries(kubelet?.flags ?? {}).filter((flag) => !isRegistrationFlag(flag));
  const settings = {
    ...kubelet,
    config: { ...config, ...written.config },
    flags: { ...Object.fromEntries(flags), ...written.flags },
  };
  return { ...profile, spec: withValue(profile.spec, { ...profile.spec.value, kubelet: settings }) };
}

/** For a plan of this profile. */
export function registrationWarnings({ spec }: Profile): Diagnostic[] {
  const flag = flagKeyIn(spec.value, TAINTS_FLAG);
  const hasField = spec.value.kubelet?.config?.[TAINTS_FIELD] !== undefined;
  if (flag === undefined && !hasField) return [];
  const at = spec.at(flag === undefined ? ['kubelet', 'config', TAINTS_FIELD] : ['kubelet', 'flags', flag], 'key');
  const message = `${TAINTS_FIELD} counts only as a new node registers, so it changes no running node.`;
  return [diagnose('needs-attention', at, message, 'To taint running nodes too, list the taints under spec.taints.')];
}
