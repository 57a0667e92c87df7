// Which revisions were rolled back from, and so where a rollback may go.
import { API_GROUP } from '../../k8s/kinds.ts';
import type { Labels } from '../../k8s/selector.ts';
import { REPAIR_ANNOTATION } from '../names.ts';
import type { ProfileObject, Revision } from '../objects.ts';
import { revisionHash, specHash } from './revisions.ts';

/** On a profile: `HASH@REVISION,...`, for each spec that was rolled back from, and its newest revision at the time. */
export const ABANDONED_ANNOTATION = `${API_GROUP}/rolled-back-from`;
const MOST_REMEMBERED = 50;

type Abandoned = Map<string, number>;

function hashOf({ data }: Revision): string {
  return revisionHash(data);
}

function abandonedIn({ metadata }: ProfileObject, history: readonly Revision[]): Abandoned {
  const recorded = metadata.annotations?.[ABANDONED_ANNOTATION];
  if (recorded === undefined) return inferredFrom(history);
  const entries = recorded.split(',').map((entry) => entry.split('@'));
  return new Map(entries.flatMap(([hash, revision]) => (hash && revision ? [[hash, Number(revision)]] : [])));
}

/** With no record, each return to a good spec was a rollback, unless that spec had itself been rolled back from. */
function inferredFrom(history: readonly Revision[]): Abandoned {
  const abandoned: Abandoned = new Map();
  for (const [index, revision] of history.entries()) {
    const goesBack = revision.metadata.annotations?.[REPAIR_ANNOTATION] === 'rollback';
    if (!goesBack || abandoned.has(hashOf(revision))) continue;
    const earlier = history.slice(0, index);
    const origin = earlier.findLastIndex((each) => hashOf(each) === hashOf(revision));
    for (const left of earlier.slice(origin + 1)) abandoned.set(hashOf(left), left.revision);
  }
  return abandoned;
}

/** A spec that is applied anew counts anew. */
export function abandonedRevisions(profile: ProfileObject, history: readonly Revision[]): Revision[] {
  const abandoned = abandonedIn(profile, history);
  return history.filter((each) => each.revision <= (abandoned.get(hashOf(each)) ?? 0));
}

/** The revisions that every node took and nobody rolled back from, oldest first. */
export function trustedRevisions(profile: ProfileObject, history: readonly Revision[]): Revision[] {
  const abandoned = abandonedRevisions(profile, history);
  return history.filter((each) => profile.status?.goodRevisions?.includes(each.revision) && !abandoned.includes(each));
}

/** Git or kubectl has gone back past a revision that every node took. Only the history takes that for a rollback. */
export function revertsFinishedRollout(profile: ProfileObject, history: readonly Revision[]): boolean {
  if (profile.metadata.annotations?.[ABANDONED_ANNOTATION] !== undefined) return false;
  const finished = history.findLast((each) => profile.status?.goodRevisions?.includes(each.revision));
  return finished !== undefined && hashOf(finished) !== hashOf(history.at(-1)!);
}

/** A rollback that is run again while it is under way, or has halted, still goes to the same revision. */
export function rollbackTarget(profile: ProfileObject, history: readonly Revision[]): Revision | undefined {
  const trusted = trustedRevisions(profile, history);
  const newest = history.at(-1);
  const isSettled =
    newest !== undefined &&
    newest === trusted.at(-1) &&
    specHash(newest.data.spec) === specHash(profile.spec ?? {}) &&
    profile.status?.references?.faults === undefined;
  return isSettled ? trusted.findLast((each) => hashOf(each) !== hashOf(newest)) : trusted.at(-1);
}

/** The record to store with a profile. A rollback to `target` adds all that came after it. */
export function abandonedNote(
  profile: ProfileObject | undefined,
  history: readonly Revision[],
  target?: Revision,
): Labels {
  const abandoned: Abandoned = profile ? abandonedIn(profile, history) : new Map();
  for (const each of history) {
    const isLeft = target && each.revision > target.revision && hashOf(each) !== hashOf(target);
    if (isLeft) abandoned.set(hashOf(each), each.revision);
  }
  const newest = [...abandoned].sort(([, a], [, b]) => a - b).slice(-MOST_REMEMBERED);
  return { [ABANDONED_ANNOTATION]: newest.map(([hash, revision]) => `${hash}@${revision}`).join() };
}
