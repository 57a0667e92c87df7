// Which rollouts are rollbacks, and so wait for neither windows nor gates.
import { AUTHORSHIP } from '../revisions/authorship.ts';
import type { Rollout } from '../rollouts.ts';

export function isRollingBack({ isRollback, isRevert, isGood, isDeleting, isParked, revision }: Rollout): boolean {
  // One held node must not leave all the others without their windows and gates.
  if (isDeleting || isGood || isParked) return false;
  // The history also calls it a rollback when git or kubectl returns to an old spec, which need not be urgent.
  const notes = revision?.metadata.annotations ?? {};
  const isByCommand = AUTHORSHIP.user in notes || notes[AUTHORSHIP.manager] === 'nodetailor';
  return (isRollback && !isRevert) || (isByCommand && AUTHORSHIP.rollbackTo in notes);
}
