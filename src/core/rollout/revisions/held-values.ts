// The annotation by which `rollback` asks for a revision's own values, in place of those now in the Secrets.
import { API_GROUP } from '../../k8s/kinds.ts';
import type { ProfileObject, Revision } from '../objects.ts';
import { specHash } from './revisions.ts';

/** On a profile: `NAME@NUMBER`, the revision that a rollback goes to, and the newest revision at the time. */
export const HOLD_ANNOTATION = `${API_GROUP}/values-of`;

/** With no target, or one without values, it removes the annotation. */
export function holdNote(history: readonly Revision[], target?: Revision): Record<string, string | undefined> {
  return { [HOLD_ANNOTATION]: target?.data.values && `${target.metadata.name}@${history.at(-1)?.revision}` };
}

/** The revision to go back to, until the controller has stored a new one for it. */
export function requestedHold(
  { metadata, spec = {} }: ProfileObject,
  history: readonly Revision[],
): Revision | undefined {
  const [name, newestThen] = metadata.annotations?.[HOLD_ANNOTATION]?.split('@') ?? [];
  const target = history.find((each) => each.metadata.name === name);
  const isOpen = (history.at(-1)?.revision ?? 0) <= Number(newestThen);
  return target && isOpen && specHash(target.data.spec) === specHash(spec) ? target : undefined;
}

/** Whether the newest revision is a rollback's, and has other values than the Secrets had then. */
export function isHolding({ metadata, spec = {} }: ProfileObject, newest: Revision | undefined): boolean {
  if (newest?.data.values?.insteadOf === undefined) return false;
  return metadata.annotations?.[HOLD_ANNOTATION] !== undefined && specHash(newest.data.spec) === specHash(spec);
}
