// The annotation in which a command tells the controller who wrote a profile's spec, and whether as a rollback.
import * as z from 'zod';
import { API_GROUP } from '../../k8s/kinds.ts';
import { managersOf } from '../../k8s/managed-fields.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { parseJson, sameJson, type Json } from '../../values/json.ts';
import type { ProfileObject } from '../objects.ts';
import { specHash } from './revisions.ts';

export const SUBMISSION_ANNOTATION = `${API_GROUP}/submitted`;
/** The API server takes a field manager's name from the client's user agent. */
const OUR_MANAGER = 'nodetailor';

const noteSchema = z.object({
  generation: z.int(),
  spec: z.string(),
  /** The answer to a SelfSubjectReview. */
  user: z.string().optional(),
  rollbackTo: z.int().optional(),
});

export type SubmissionNote = z.infer<typeof noteSchema>;

/** For writing `spec` over `found`. */
export function formatSubmissionNote(
  found: ProfileObject | undefined,
  spec: ProfileSpec,
  facts: Pick<SubmissionNote, 'user' | 'rollbackTo'>,
): string {
  const isSame = sameJson(found?.spec as Json, spec as Json);
  const generation = (found?.metadata.generation ?? 0) + (isSame ? 0 : 1);
  return JSON.stringify({ generation, spec: specHash(spec), ...facts });
}

/** An annotation outlives its write, and travels with a copy of the object. It counts only for the write that made it. */
export function submissionNoteOf({ metadata, spec = {} }: ProfileObject): SubmissionNote | undefined {
  const note = noteSchema.safeParse(parseJson(metadata.annotations?.[SUBMISSION_ANNOTATION] ?? '')).data;
  if (!note || note.generation !== metadata.generation || note.spec !== specHash(spec)) return undefined;
  const writers = managersOf(metadata, [['metadata', 'annotations', SUBMISSION_ANNOTATION]]);
  return !writers || writers.includes(OUR_MANAGER) ? note : undefined;
}
