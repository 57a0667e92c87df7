// Works out, once, who made a new revision and why. It is kept in the revision's annotations.
import { API_GROUP } from '../../k8s/kinds.ts';
import { managersOf } from '../../k8s/managed-fields.ts';
import type { Labels } from '../../k8s/selector.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import {
  getAt,
  leaves,
  parseJson,
  sameJson,
  textIn,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import { withoutCredentials } from '../../values/redact.ts';
import { withoutNamedSecrets } from '../../values/secret-text.ts';
import { HOLD_ANNOTATION, requestedHold } from './held-values.ts';
import { LAST_APPLIED } from '../names.ts';
import type { ProfileObject, Revision, RevisionValues } from '../objects.ts';
import { revisionHash, specHash } from './revisions.ts';
import { trustedRevisions } from './rollbacks.ts';
import { submissionNoteOf, type SubmissionNote } from './submission-note.ts';

export const CHANGE_CAUSE = 'kubernetes.io/change-cause';

/** The annotations of a revision. Each is absent if it does not apply, or is not known. */
export const AUTHORSHIP = {
  /** `spec` or `values`: what changed. Revisions of 0.1.0 have none of these annotations. */
  trigger: `${API_GROUP}/trigger`,
  user: `${API_GROUP}/applied-by-user`,
  manager: `${API_GROUP}/applied-by-manager`,
  rollbackTo: `${API_GROUP}/rollback-to`,
  /** A change-cause that the profile had, but that was not written for this revision. */
  leftoverCause: `${API_GROUP}/leftover-change-cause`,
} as const;

const LONGEST_CAUSE = 1000;
const KUBECTL_APPLY = 'kubectl-client-side-apply';

/** What is known of the write to a profile that led to a revision. */
interface Write {
  note: SubmissionNote | undefined;
  managers: string[];
}

/** The annotations for the revision after `history`, which will hold the profile's present spec and `values`. */
export function authorshipOf(profile: ProfileObject, history: readonly Revision[], values?: RevisionValues): Labels {
  const write = writeBehind(profile, history);
  const user = write?.note?.user;
  const cause = causeOn(profile);
  const isOwnCause = write !== undefined && isCauseOf(write, profile, history.at(-1));
  const annotations = {
    [AUTHORSHIP.trigger]: write ? 'spec' : 'values',
    [AUTHORSHIP.user]: user,
    [AUTHORSHIP.manager]: user ? undefined : write?.managers.join(', '),
    [AUTHORSHIP.rollbackTo]: (write?.note ? write.note.rollbackTo : returnsTo(profile, history, values))?.toString(),
    [isOwnCause ? CHANGE_CAUSE : AUTHORSHIP.leftoverCause]: cause,
  };
  return Object.fromEntries(Object.entries(annotations).flatMap(([key, text]) => (text ? [[key, text]] : [])));
}

/** Whether the profile's change-cause is the one in the file that was last applied. */
export function hasFiledCause({ metadata: { annotations = {} } }: ProfileObject): boolean {
  const filed = textIn(parseJson(annotations[LAST_APPLIED] ?? ''), ['metadata', 'annotations', CHANGE_CAUSE]);
  return filed === annotations[CHANGE_CAUSE];
}

/** `undefined` if only a Secret or ConfigMap changed, which is not the doing of whoever last wrote the profile. */
function writeBehind(profile: ProfileObject, history: readonly Revision[]): Write | undefined {
  const { metadata, spec = {} } = profile;
  const previous = history.at(-1)?.data;
  const note = submissionNoteOf(profile);
  if (previous && specHash(previous.spec) === specHash(spec)) {
    const startsHold = requestedHold(profile, history) !== undefined;
    const endsHold = previous.values?.insteadOf !== undefined && metadata.annotations?.[HOLD_ANNOTATION] === undefined;
    if (!startsHold && !endsHold) return undefined;
    const isAboutThis = startsHold === (note?.rollbackTo !== undefined);
    return { note: isAboutThis ? note : undefined, managers: [] };
  }
  // Not the newest entry: a write that only removes a field leaves none, and the newest is then an earlier write's.
  return { note, managers: managersOf(metadata, writtenFields(previous?.spec ?? {}, spec)) ?? [] };
}

/** An empty map does not count: it stays its first writer's when somebody else removes its last key. */
function writtenFields(before: ProfileSpec, { rollout: _rollout, ...after }: ProfileSpec): Path[] {
  return leaves(after as JsonObject)
    .filter(([path, value]) => !sameJson(value, {}) && !sameJson(value, getAt(before as Json, path)))
    .map(([path]) => ['spec', ...path]);
}

/** `kubectl --record` writes a whole command line there. */
function causeOn({ metadata }: ProfileObject): string {
  const text = (metadata.annotations?.[CHANGE_CAUSE] ?? '').trim();
  return withoutNamedSecrets(withoutCredentials(text))
    .slice(0, LONGEST_CAUSE)
    .replace(/\p{Cs}/gu, '');
}

/** The annotation stays on a profile until somebody removes it, so it counts only if it came with this write, or is new. */
function isCauseOf({ note, managers }: Write, profile: ProfileObject, previous: Revision | undefined): boolean {
  if (note?.rollbackTo !== undefined) return false;
  const earlier = previous?.metadata.annotations ?? {};
  const isNew =
    previous === undefined ||
    (AUTHORSHIP.trigger in earlier &&
      causeOn(profile) !== (earlier[CHANGE_CAUSE] ?? earlier[AUTHORSHIP.leftoverCause]));
  if (!hasFiledCause(profile)) return isNew;
  if (note || managers.includes(KUBECTL_APPLY)) return true;
  const filed = getAt(parseJson(profile.metadata.annotations?.[LAST_APPLIED] ?? ''), ['spec']) ?? {};
  return isNew && specHash(filed as ProfileSpec) === specHash(profile.spec ?? {});
}

/** With no command to say so, a rollback is a return to what every node took, and nobody rolled back from. */
function returnsTo(profile: ProfileObject, history: readonly Revision[], values?: RevisionValues): number | undefined {
  const hash = revisionHash({ spec: profile.spec ?? {}, values });
  const isSame = ({ data }: Revision): boolean => revisionHash(data) === hash;
  const newest = history.at(-1);
  const target = newest && !isSame(newest) ? trustedRevisions(profile, history).findLast(isSame)?.revision : undefined;
  if (target === undefined) return undefined;
  // The profile's own record has only the rollbacks that a command made.
  const wasLeft = history.some(
    ({ revision, metadata }) => revision > target && Number(metadata.annotations?.[AUTHORSHIP.rollbackTo]) < target,
  );
  return wasLeft ? undefined : target;
}
