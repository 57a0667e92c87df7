// Writes a profile to the cluster, so that `kubectl apply` and `nodetailor apply` can take turns with one object.
import { LAST_APPLIED, PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { CHANGE_CAUSE, hasFiledCause } from '../../core/rollout/revisions/authorship.ts';
import { PAUSE_ANNOTATION, withoutPauseByHand, withStoredPause } from '../../core/rollout/pausing.ts';
import { formatSubmissionNote, SUBMISSION_ANNOTATION } from '../../core/rollout/revisions/submission-note.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import { sortKeys, textIn, type Json } from '../../core/values/json.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { ApiError, unless, type Client } from '../../kube/client.ts';

interface Submission {
  /** As its file has it. */
  metadata: { name: string; labels?: Labels | undefined; annotations?: Labels | undefined };
  spec: ProfileSpec;
  /** Annotations for the controller. `undefined` removes one. */
  notes: Record<string, string | undefined>;
  /** What the plan was made against. */
  replaces: ProfileObject | undefined;
  /** The revision that a rollback goes to. */
  rollbackTo?: number;
}

const LARGEST_ANNOTATION = 200_000;

export async function storeProfile(client: Client, submission: Submission): Promise<ProfileObject> {
  const { metadata, notes, replaces, rollbackTo } = submission;
  const spec = withStoredPause(submission.spec, replaces);
  const isRollback = replaces !== undefined && rollbackTo !== undefined;
  const filedSpec = isRollback ? withoutPauseByHand(submission.spec, replaces) : submission.spec;
  const path = `${PATHS.profiles}/${metadata.name}`;
  const { [LAST_APPLIED]: _old, [SUBMISSION_ANNOTATION]: _copied, ...ownAnnotations } = metadata.annotations ?? {};
  const header = { apiVersion: API_VERSION, kind: 'NodeProfile' };
  const asFiled = JSON.stringify(
    sortKeys({ ...header, metadata: { ...metadata, annotations: ownAnnotations }, spec: filedSpec } as Json),
  );
  const lastApplied = Buffer.byteLength(asFiled) < LARGEST_ANNOTATION ? `${asFiled}\n` : undefined;
  const user = await whoAmI(client);

  for (;;) {
    const found = await client.find<ProfileObject>(path);
    if (found?.metadata.generation !== replaces?.metadata.generation) {
      throw new ApiError(409, `someone else changed ${metadata.name} after the plan was made. Run the command again.`);
    }
    const labels = { ...found?.metadata.labels, ...metadata.labels };
    const annotations = {
      ...found?.metadata.annotations,
      // An earlier file's reason is not this one's.
      ...(found && hasFiledCause(found) && { [CHANGE_CAUSE]: undefined }),
      ...ownAnnotations,
      ...notes,
      ...(!spec.rollout?.paused && { [PAUSE_ANNOTATION]: undefined }),
      [SUBMISSION_ANNOTATION]: formatSubmissionNote(found, spec, { user, rollbackTo }),
      [LAST_APPLIED]: lastApplied,
    };
    const object = { ...header, metadata: { ...found?.metadata, name: metadata.name, labels, annotations }, spec };
    // With an older CRD, a newer field would otherwise be dropped in silence.
    const [method, target] = found ? ['PUT', path] : ['POST', PATHS.profiles];
    const stored = await unless(409, client.text(method, `${target}?fieldValidation=Strict`, object));
    if (stored !== undefined) return JSON.parse(stored) as ProfileObject;
  }
}

/** `undefined` if the API server will not say, which must not hold up a change. */
async function whoAmI(client: Client): Promise<string | undefined> {
  const apiVersion = 'authentication.k8s.io/v1';
  try {
    const review = await client.create<Json>(`/apis/${apiVersion}/selfsubjectreviews`, {
      apiVersion,
      kind: 'SelfSubjectReview',
      metadata: {},
    });
    return textIn(review, ['status', 'userInfo', 'username']) || undefined;
  } catch (error) {
    if (error instanceof ApiError) return undefined;
    throw error;
  }
}
