// Writes a profile to the cluster, so that `kubectl apply` and `nodetailor apply` can take turns with one object.
import { LAST_APPLIED, PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import { sortKeys, type Json } from '../../core/values/json.ts';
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
}

const LARGEST_ANNOTATION = 200_000;

export async function storeProfile(client: Client, submission: Submission): Promise<ProfileObject> {
  const { metadata, spec, notes, replaces } = submission;
  const path = `${PATHS.profiles}/${metadata.name}`;
  const { [LAST_APPLIED]: _old, ...ownAnnotations } = metadata.annotations ?? {};
  const header = { apiVersion: API_VERSION, kind: 'NodeProfile' };
  const asFiled = JSON.stringify(
    sortKeys({ ...header, metadata: { ...metadata, annotations: ownAnnotations }, spec } as Json),
  );
  const lastApplied = Buffer.byteLength(asFiled) < LARGEST_ANNOTATION ? `${asFiled}\n` : undefined;

  for (;;) {
    const found = await client.find<ProfileObject>(path);
    if (found?.metadata.generation !== replaces?.metadata.generation) {
      throw new ApiError(409, `someone else changed ${metadata.name} after the plan was made. Run the command again.`);
    }
    const labels = { ...found?.metadata.labels, ...metadata.labels };
    const annotations = { ...found?.metadata.annotations, ...ownAnnotations, ...notes, [LAST_APPLIED]: lastApplied };
    const object = { ...header, metadata: { ...found?.metadata, name: metadata.name, labels, annotations }, spec };
    // With an older CRD, a newer field would otherwise be dropped in silence.
    const [method, target] = found ? ['PUT', path] : ['POST', PATHS.profiles];
    const stored = await unless(409, client.text(method, `${target}?fieldValidation=Strict`, object));
    if (stored !== undefined) return JSON.parse(stored) as ProfileObject;
  }
}
