// Which rollouts are rollbacks, and so wait for neither windows nor gates.
import { AUTHORSHIP } from '../authorship.ts';
import type { Rollout } from '../rollouts.ts';

export function isRollingBack({ isRollback, isGood, isDeleting, revision }: Rollout): boolean {
  if (isDeleting || isGood) return false;
  // The history also calls it a rollback when git or kubectl returns to an old spec, which need not be urgent.
  const notes = revision?.metadata.annotations ?? {};
  const isByCommand = AUTHORSHIP.user in notes || notes[AUTHORSHIP.manager] === 'nodetailor';
  return isRollback || (isByCommand && AUTHORSHIP.rollbackTo in notes);
}
