// Gives a profile the values that its revision has, or would have, from Secrets and ConfigMaps.
import type { Profile } from '../profile/profile.ts';
import { resolveReferences, withStandIns, withValues } from '../profile/resolve-references.ts';
import type { Configuration } from '../rollout/node-state.ts';
import type { Fleet } from '../rollout/objects.ts';
import { valuesOfCopy } from '../rollout/revisions/value-copies.ts';

/** What cannot be read gets a stand-in, which differs between revisions whose values may differ. */
export function withPlannedValues(
  profile: Profile,
  { profiles }: Configuration,
  { revisions, sources }: Fleet,
): Profile {
  const revision = profiles.find(({ name }) => name === profile.name)?.revision ?? '';
  const copyName = revisions.get(revision)?.data.values?.secret ?? '';
  if (!sources) return withStandIns(profile, copyName);
  const copy = sources.Secret.get(copyName);
  return withStandIns(
    copy ? withValues(profile, valuesOfCopy(copy)) : resolveReferences(profile, sources, []),
    copyName,
  );
}
