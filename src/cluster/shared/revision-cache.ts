// The stored revisions. It refuses to load an installation that still keeps them elsewhere, since it would show none.
import { CREATED_ANNOTATION, PATHS, REVISION_LABEL } from '../../core/rollout/names.ts';
import type { Revision } from '../../core/rollout/objects.ts';
import { hasStatus, unless, type Client } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';

export class NeedsUpgrade extends Error {}

export class RevisionCache extends Informer<Revision, Revision> {
  constructor(private readonly cluster: Client) {
    super(cluster, { path: PATHS.revisions, trim });
  }

  override async load(): Promise<void> {
    // First: once none is left, every copy has been made.
    const unmoved = (await unless(403, controllerRevisions(this.cluster))) ?? [];
    try {
      await super.load();
    } catch (error) {
      if (!hasStatus(error, 404) || !(await this.cluster.find(`${PATHS.profiles}?limit=1`))) throw error;
      throw new NeedsUpgrade('the cluster has an older nodetailor. Upgrade it first, with: nodetailor install');
    }
    if (unmoved.length > 0) {
      throw new NeedsUpgrade(
        "the cluster's nodetailor is being upgraded. Wait, or finish that with: nodetailor install",
      );
    }
  }
}

/** The revisions as 0.1.0 stored them, where the `view` role can read them. */
export function controllerRevisions(client: Client): Promise<Revision[]> {
  return client.list<Revision>(PATHS.controllerRevisions, { labelSelector: REVISION_LABEL });
}

function trim({ metadata, revision, data }: Revision): Revision {
  const { name, uid, resourceVersion, labels, annotations } = metadata;
  const creationTimestamp = annotations?.[CREATED_ANNOTATION] ?? metadata.creationTimestamp;
  return { metadata: { name, uid, resourceVersion, creationTimestamp, labels, annotations }, revision, data };
}
