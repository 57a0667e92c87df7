// Moves what 0.1.0 stored in sight of the `view` role. The leader does it, so `kubectl apply` is enough for an upgrade.
import { CONTROLLER_LABELS, CREATED_ANNOTATION, PATHS, STORAGE_LABEL } from '../../core/rollout/names.ts';
import type { Revision } from '../../core/rollout/objects.ts';
import { REVISION_TYPE } from '../../core/rollout/revisions/revisions.ts';
import { isRunning, type Pod } from '../../core/k8s/pods.ts';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { formatLabels } from '../../core/k8s/selector.ts';
import { parseTime } from '../../core/values/time.ts';
import { unless, type Client } from '../../kube/client.ts';
import { controllerRevisions } from './revision-cache.ts';
import { PROVIDER_CONFIG_MAP_PATH, providerInConfigMap, providerSecret } from './stored-provider.ts';

/** An API server takes a pod's token until a minute after its deletion time. The rest allows for clocks that differ. */
const TOKEN_AFTERLIFE_MS = 75_000;

/**
 * Returns the pods that it has to wait for, and none once all is moved. It can be cut off anywhere, and run again.
 * A controller of 0.1.0 that took the lead afterwards would find no revisions, and restore every node.
 */
export async function migrate(client: Client, now: number): Promise<string[]> {
  const older = await olderControllers(client, now);
  if (older.length > 0) return older;

  const revisions = await controllerRevisions(client);
  for (const revision of revisions) await copy(client, revision);
  for (const { metadata } of revisions) await client.delete(`${PATHS.controllerRevisions}/${metadata.name}`);

  const provider = await providerInConfigMap(client);
  if (provider !== undefined) {
    // A Secret that is there came with the upgrade, and is newer.
    await unless(409, client.create(PATHS.secrets, providerSecret(provider)));
    await client.delete(PROVIDER_CONFIG_MAP_PATH);
  }
  return [];
}

export async function isMigrated(client: Client): Promise<boolean> {
  return (await controllerRevisions(client)).length === 0 && (await providerInConfigMap(client)) === undefined;
}

async function olderControllers(client: Client, now: number): Promise<string[]> {
  const labelSelector = `${formatLabels(CONTROLLER_LABELS)},!${STORAGE_LABEL}`;
  const pods = await client.list<Pod>(PATHS.pods, { labelSelector });
  const hasToken = ({ metadata: { deletionTimestamp } }: Pod): boolean =>
    deletionTimestamp === undefined || now < parseTime(deletionTimestamp) + TOKEN_AFTERLIFE_MS;
  return pods.filter((pod) => isRunning(pod) && hasToken(pod)).map(({ metadata }) => metadata.name);
}

async function copy(client: Client, { metadata, revision, data }: Revision): Promise<void> {
  const { name, labels, creationTimestamp } = metadata;
  const annotations = { ...metadata.annotations, [CREATED_ANNOTATION]: creationTimestamp };
  const moved = { ...REVISION_TYPE, metadata: { name, namespace: NAMESPACE, labels, annotations }, revision, data };
  await unless(409, client.create(PATHS.revisions, moved));
}
