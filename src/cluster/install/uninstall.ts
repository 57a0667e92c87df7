// Takes everything of nodetailor's out of a cluster. Each step can be repeated, so an interrupted run can be too.
import { API_GROUP } from '../../core/k8s/kinds.ts';
import type { Metadata } from '../../core/rollout/objects.ts';
import { withQuery, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { until } from '../../kube/retry.ts';
import { releaseNodes, releaseProfiles, setFinalizer } from '../shared/release.ts';
import { ACCOUNT_PATH, NAMESPACE_PATH, REMOVAL_PATHS } from '../shared/removal-access.ts';
import { AGENTS_PATH, CONTROLLER_PATH, isRegistration, OURS, STANDBY_PATH, unwantedParts } from './install.ts';
import { pathOf, type Manifest } from './manifests/common.ts';
import { optionalParts } from './manifests/installation.ts';
import { findUserObjects, vacateNamespace } from './user-objects.ts';

const PODS = `${NAMESPACE_PATH}/pods`;
const POD_WAIT_MS = 40_000;
const REMOVAL_WAIT_MS = 120_000;
export const LONGEST_REMOVAL_MS = POD_WAIT_MS + REMOVAL_WAIT_MS;

/** Somebody has deleted the manifests, and finalizers hold the rest. No node can be restored from here any more. */
export async function isHalfRemoved(client: Client): Promise<boolean> {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodeprofiles.${API_GROUP}`;
  return (await client.find<{ metadata: Metadata }>(path))?.metadata.deletionTimestamp !== undefined;
}

/** The namespace stays if users keep Secrets or ConfigMaps there. Returns the paths of the objects that had not gone in time. */
export async function removeInstallation(
  client: Client,
  manifests: readonly Manifest[],
  keepsDedications = false,
): Promise<string[]> {
  const keepsNamespace = (await findUserObjects(client)).length > 0;
  for (const part of optionalParts().filter(isRegistration)) await client.delete(pathOf(part));
  await stopPods(client);
  await releaseNodes(client, keepsDedications);
  await releaseProfiles(client);
  await setFinalizer(client, ACCOUNT_PATH, false);
  await client.delete(withQuery('/api/v1/namespaces/default/events', OURS));
  if (keepsNamespace) await vacateNamespace(client, manifests);

  let left = [...manifests, ...unwantedParts(manifests)]
    .map(pathOf)
    .concat(Object.values(REMOVAL_PATHS))
    .filter((path) => !path.startsWith(`${NAMESPACE_PATH}/`) && !(keepsNamespace && path === NAMESPACE_PATH))
    .toReversed();
  for (const path of left) await client.delete(path);
  await until(async () => {
    const found = await mapConcurrently(left, (path) => client.find(path));
    left = left.filter((_, index) => found[index] !== undefined);
    return left.length === 0;
  }, REMOVAL_WAIT_MS);
  return left;
}

/** First, or the controller would put its marks back. */
async function stopPods(client: Client): Promise<void> {
  for (const path of [CONTROLLER_PATH, STANDBY_PATH, AGENTS_PATH]) await client.delete(path);
  const areGone = async (): Promise<boolean> => (await client.list(PODS)).length === 0;
  if (await until(areGone, POD_WAIT_MS)) return;
  // A pod on a node that is down would hold the namespace for ever.
  await client.delete(PODS, { gracePeriodSeconds: 0 });
}
