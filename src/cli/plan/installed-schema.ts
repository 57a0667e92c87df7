// Stops a command whose profiles have fields that the installed version of nodetailor does not know.
import { prunedFields } from '../../core/rollout/pruning.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import type { Profile } from '../../core/profile/profile.ts';
import { getAt, type Json } from '../../core/values/json.ts';
import { fewOf } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { Failure } from '../common/exit.ts';

/** Every user may read this document, whereas the CRD itself needs a permission of its own. */
const OPENAPI_PATH = `/openapi/v3/apis/${API_VERSION}`;
const SPEC_SCHEMA = ['components', 'schemas', 'dev.nodetailor.v1alpha1.NodeProfile', 'properties', 'spec'];

export async function requireKnownFields(client: Client, profiles: readonly Profile[]): Promise<void> {
  if (profiles.length === 0) return;
  const schema = getAt(await client.find<Json>(OPENAPI_PATH), SPEC_SCHEMA);
  if (schema === undefined) return;
  for (const { name, spec } of profiles) {
    const fields = prunedFields(spec.value as Json, schema, ['spec']);
    if (fields.length === 0) continue;
    throw new Failure(
      `the cluster has an older nodetailor, which would drop ${fewOf(fields)} from ${name}. ` +
        'Nothing was changed. Upgrade it first: nodetailor install',
    );
  }
}
