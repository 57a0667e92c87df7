// How `uninstall --restore` has the controller take back what deleted profiles have left on nodes.
import { API_GROUP } from '../k8s/kinds.ts';
import type { ProfileObject } from './objects.ts';

/** On a profile: deleting it also takes back what an earlier profile of its name left with `deletionPolicy: Keep`. */
export const RESTORE_ANNOTATION = `${API_GROUP}/restore-kept`;

/** Whether nodes are to lose what they have kept from the profile `name`. */
export function restoresKept(rollouts: readonly { profile: ProfileObject }[], name: string): boolean {
  return rollouts.some(
    ({ profile: { metadata } }) =>
      metadata.name === name &&
      metadata.deletionTimestamp !== undefined &&
      metadata.annotations?.[RESTORE_ANNOTATION] !== undefined,
  );
}
