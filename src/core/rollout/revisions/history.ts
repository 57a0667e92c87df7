// A profile's revisions as `status --history` and `diff` show them. These fields are those of `-o json`.
import { REPAIR_ANNOTATION } from '../names.ts';
import type { Fleet, ProfileObject, Revision } from '../objects.ts';
import { CHANGE_CAUSE, AUTHORSHIP } from './authorship.ts';
import { historyOf, revisionHash } from './revisions.ts';
import { abandonedRevisions } from './rollbacks.ts';

/** `source` is how it is known. A field manager names a program, and no person. */
export type AppliedBy = { source: 'SelfSubjectReview'; user: string } | { source: 'managedFields'; manager: string };

export interface HistoryEntry {
  revision: number;
  createdAt: string;
  good: boolean;
  rolledBackFrom: boolean;
  appliedBy: AppliedBy | null;
  /** `values` if only a Secret or ConfigMap changed. Null for a revision of 0.1.0, which recorded nothing. */
  trigger: 'spec' | 'values' | null;
  changeCause: string | null;
  rollback: boolean;
  rollbackTo: number | null;
}

/** Oldest first. */
export function historyEntries(
  profile: ProfileObject,
  fleet: Pick<Fleet, 'revisions'>,
  goodRevisions: readonly number[] = profile.status?.goodRevisions ?? [],
): HistoryEntry[] {
  const history = historyOf(profile, fleet);
  const abandoned = abandonedRevisions(profile, history);
  return history.map((each) => {
    const { annotations = {}, creationTimestamp } = each.metadata;
    const trigger = (['spec', 'values'] as const).find((word) => word === annotations[AUTHORSHIP.trigger]) ?? null;
    const isUnrecordedRollback = trigger === null && annotations[REPAIR_ANNOTATION] === 'rollback';
    const rollbackTo = isUnrecordedRollback
      ? originOf(each, history)
      : Number(annotations[AUTHORSHIP.rollbackTo]) || null;
    return {
      revision: each.revision,
      createdAt: creationTimestamp,
      good: goodRevisions.includes(each.revision),
      rolledBackFrom: abandoned.includes(each),
      appliedBy: appliedByOf(each),
      trigger,
      changeCause: annotations[CHANGE_CAUSE] ?? null,
      rollback: isUnrecordedRollback || rollbackTo !== null,
      rollbackTo,
    };
  });
}

function appliedByOf({ metadata: { annotations = {} } }: Revision): AppliedBy | null {
  const [user, manager] = [annotations[AUTHORSHIP.user], annotations[AUTHORSHIP.manager]];
  if (user) return { source: 'SelfSubjectReview', user };
  return manager ? { source: 'managedFields', manager } : null;
}

function originOf({ revision, data }: Revision, history: readonly Revision[]): number | null {
  const hash = revisionHash(data);
  return history.findLast((each) => each.revision < revision && revisionHash(each.data) === hash)?.revision ?? null;
}
