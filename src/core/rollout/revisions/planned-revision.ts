// What the controller would store for a profile that a command is about to write.
import type { Profile } from '../../profile/profile.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { HOLD_ANNOTATION, holdNote } from './held-values.ts';
import type { Fleet, ProfileObject, Revision } from '../objects.ts';
import { referenceFaults, wantedValues } from './revision-values.ts';
import { historyOf, nextRevision, specHash } from './revisions.ts';

interface PlannedRevision {
  /** With the annotation that the command leaves on it. */
  profile: ProfileObject;
  /** Absent if the newest one stays in force. */
  revision: Revision | undefined;
}

/** `rollsBackTo` brings that revision's values back too. Any other write ends such a hold. */
export function plannedRevision(written: ProfileObject, fleet: Fleet, rollsBackTo?: Revision): PlannedRevision {
  const history = historyOf(written, fleet);
  const { [HOLD_ANNOTATION]: _earlier, ...others } = written.metadata.annotations ?? {};
  const hold = holdNote(history, rollsBackTo)[HOLD_ANNOTATION];
  const annotations = hold === undefined ? others : { ...others, [HOLD_ANNOTATION]: hold };
  const profile = { ...written, metadata: { ...written.metadata, annotations } };

  const { values, areStored } = wantedValues(profile, history, fleet.sources);
  const newest = history.at(-1);
  const isStored = newest !== undefined && areStored && specHash(newest.data.spec) === specHash(profile.spec ?? {});
  return { profile, revision: isStored ? undefined : (nextRevision(profile, history, values) as Revision) };
}

/** Empty too if the Secrets cannot be read. A rollback needs none of them, since its revision has its own values. */
export function unusableReferences(profile: Profile, { sources }: Fleet, rollsBackTo?: Revision): Diagnostic[] {
  return sources && !rollsBackTo ? referenceFaults(profile, sources) : [];
}
