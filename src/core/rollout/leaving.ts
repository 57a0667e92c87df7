// How `uninstall --restore` has the controller put every node back, even one that deleted profiles have left changed.
import { API_GROUP } from '../k8s/kinds.ts';
import { formatTime } from '../values/time.ts';
import { FINALIZER } from './names.ts';
import type { Fleet, ProfileObject } from './objects.ts';

/** On a profile: deleting it also takes back what an earlier profile of its name left with `deletionPolicy: Keep`. */
export const RESTORE_ANNOTATION = `${API_GROUP}/restore-kept`;

/** What a profile's `rollout` must say for its deletion to put its nodes back. */
export const RESTORING = { paused: false, deletionPolicy: 'Revert' } as const;

/** Whether nodes are to lose what they have kept from the profile `name`. */
export function restoresKept(rollouts: readonly { profile: ProfileObject }[], name: string): boolean {
  return rollouts.some(
    ({ profile: { metadata } }) =>
      metadata.name === name &&
      metadata.deletionTimestamp !== undefined &&
      metadata.annotations?.[RESTORE_ANNOTATION] !== undefined,
  );
}

/**
 * Every profile as it will be while its deletion restores its nodes. Kept changes whose profile is gone get a stand-in,
 * so that they too go back behind a canary. A stand-in selects nothing, and has no uid yet.
 */
export function profilesToDelete(
  { profiles, states }: Pick<Fleet, 'profiles' | 'states'>,
  now: number,
): ProfileObject[] {
  const all = new Map(profiles);
  for (const { name, kept } of [...states.values()].flatMap(({ spec }) => spec.desired.profiles)) {
    if (!kept || all.has(name)) continue;
    const metadata = {
      name,
      uid: '',
      resourceVersion: '',
      creationTimestamp: formatTime(now),
      finalizers: [FINALIZER],
    };
    all.set(name, { metadata });
  }
  return [...all.values()].map(({ metadata, spec, status }) => ({
    metadata: {
      deletionTimestamp: formatTime(now),
      ...metadata,
      annotations: { ...metadata.annotations, [RESTORE_ANNOTATION]: 'true' },
    },
    spec: { ...spec, rollout: { ...spec?.rollout, ...RESTORING } },
    status,
  }));
}
