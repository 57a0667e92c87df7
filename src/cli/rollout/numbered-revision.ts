// Finds the revision that a user names by its number.
import type { Revision } from '../../core/rollout/objects.ts';
import { listOf } from '../../core/values/wording.ts';
import { Failure } from '../common/exit.ts';

export function numberedRevision(profile: string, wanted: number, history: readonly Revision[]): Revision {
  const found = history.find(({ revision }) => revision === wanted);
  if (found) return found;
  const wasPruned = history.some(({ revision }) => revision > wanted);
  const known = listOf(history.map(({ revision }) => String(revision)));
  const stored = history.length === 1 ? `The only stored one is ${known}` : `The stored ones are ${known || 'none'}`;
  throw new Failure(`there is no revision ${wanted} of ${profile}${wasPruned ? ' any more' : ''}. ${stored}.`);
}
