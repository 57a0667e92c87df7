// A profile's revisions as text.
import type { HistoryEntry } from '../../core/rollout/revisions/history.ts';
import { formatSpan, parseTime } from '../../core/values/time.ts';
import { formatTable } from '../common/table.ts';

interface History {
  name: string;
  revision: number | null;
  history: readonly HistoryEntry[];
}

export function formatHistory({ name, revision: current, history }: History, now: number): string {
  const rows = history.map((entry) => [
    String(entry.revision),
    ageOf(entry, now),
    authorOf(entry),
    causeOf(entry) ?? '-',
    entry.good ? 'yes' : 'no',
    [...(entry.revision === current ? ['current'] : []), ...remarksOn(entry, entry.revision === current)].join(', '),
  ]);
  const header = ['REVISION', 'CREATED', 'APPLIED BY', 'CHANGE-CAUSE', 'EVERY NODE TOOK IT', ''];
  return `Profile ${name}\n${formatTable([header, ...rows], '  ')}`;
}

/** As in "3h ago, by alice (SelfSubjectReview), rollback to 1". */
export function describeRevision(entry: HistoryEntry, now: number): string {
  const cause = causeOf(entry);
  const facts = [ageOf(entry, now), `by ${authorOf(entry)}`, ...remarksOn(entry, true)].join(', ');
  return cause === undefined ? facts : `${facts}: ${cause}`;
}

function ageOf({ createdAt }: HistoryEntry, now: number): string {
  return `${formatSpan(now - parseTime(createdAt))} ago`;
}

function authorOf({ appliedBy, trigger }: HistoryEntry): string {
  if (appliedBy?.source === 'SelfSubjectReview') return `${appliedBy.user} (SelfSubjectReview)`;
  if (appliedBy) return `unknown user of ${appliedBy.manager} (managedFields)`;
  if (trigger === 'values') return 'unknown (a Secret or ConfigMap changed)';
  return trigger === null ? 'unknown (not recorded)' : 'unknown';
}

function causeOf({ changeCause }: HistoryEntry): string | undefined {
  return changeCause?.replace(/\s+/g, ' ');
}

function remarksOn({ good, rolledBackFrom, rollback, rollbackTo }: HistoryEntry, isInUse: boolean): string[] {
  const remarks = good && rolledBackFrom && !isInUse ? ['rolled back from'] : [];
  if (rollback) remarks.push(rollbackTo === null ? 'rollback' : `rollback to ${rollbackTo}`);
  return remarks;
}
