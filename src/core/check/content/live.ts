// The faults in the files, units and sysctls of a profile that is meant for running nodes.
import { locateInCluster, withValue, within } from '../../formats/located.ts';
import { toMachine } from '../../profile/machine.ts';
import type { Profile } from '../../profile/profile.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { errorsIn, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { evaluate } from '../check-profile.ts';
import { defaultSetup } from '../setup.ts';
import { checkContent } from './content.ts';

/** For a profile that has passed its schema. */
export function contentFaults(profile: Profile): Diagnostic[] {
  const { spec } = profile;
  // A node's own hardware counts, but only this block can say that containerd is not what runs its pods.
  const runtime = spec.value.machine?.runtime;
  const machine = toMachine(withValue(within(spec, ['machine']), runtime ? { runtime } : {}), []);
  return checkContent(evaluate([profile], machine, defaultSetup(startOf(profile.name))));
}

const verdicts = new WeakMap<ProfileSpec, Diagnostic[]>();

/** For a profile in the cluster that has passed its schema. The controller asks on every pass, so the answer is remembered. */
export function storedContentErrors(name: string, spec: ProfileSpec): Diagnostic[] {
  const errors = verdicts.get(spec) ?? errorsIn(contentFaults({ name, spec: locateInCluster(name, spec, ['spec']) }));
  verdicts.set(spec, errors);
  return errors;
}
