// Takes everything of nodetailor's out of a cluster. Each step can be repeated, so an interrupted run can be too.
import { FINALIZER, PATHS, TAINTS_ANNOTATION } from '../../core/rollout/names.ts';
import { patchFor } from '../../core/rollout/node-patch.ts';
import { viewOf, type Metadata, type NodeObject } from '../../core/rollout/objects.ts';
import { hasStatus, unless, withQuery, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { until } from '../../kube/retry.ts';
import { AGENTS_PATH, CONTROLLER_PATH, isRegistration, NAMESPACE_PATH, OURS, unwantedParts } from './install.ts';
import { pathOf, type Manifest } from './manifests/common.ts';
import { optionalParts } from './manifests/installation.ts';

const PODS = `${NAMESPACE_PATH}/pods`;
const POD_WAIT_MS = 40_000;
const REMOVAL_WAIT_MS = 120_000;

type Listed = { metadata: Metadata };

/** Returns the paths of the objects that had not gone in time. */
export async function removeInstallation(client: Client, manifests: readonly Manifest[]): Promise<string[]> {
  for (const part of optionalParts().filter(isRegistration)) await client.delete(pathOf(part));
  await stopPods(client);
  await cleanNodes(client);
  for (const { metadata } of (await unless(404, client.list<Listed>(PATHS.profiles))) ?? []) {
    const finalizers = metadata.finalizers?.filter((name) => name !== FINALIZER) ?? [];
    await unless(404, client.merge(`${PATHS.profiles}/${metadata.name}`, { metadata: { finalizers } }));
  }
  await client.delete(withQuery('/api/v1/namespaces/default/events', OURS));

  let left = [...manifests, ...unwantedParts(manifests)]
    .map(pathOf)
    .filter((path) => !path.startsWith(`${NAMESPACE_PATH}/`))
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
  for (const path of [CONTROLLER_PATH, AGENTS_PATH]) await client.delete(path);
  const areGone = async (): Promise<boolean> => (await client.list(PODS)).length === 0;
  if (await until(areGone, POD_WAIT_MS)) return;
  // A pod on a node that is down would hold the namespace for ever.
  await client.delete(PODS, { gracePeriodSeconds: 0 });
}

/** Taints that `dedicatedTo` added are changes like any other, and stay. Only the note that they are ours goes. */
async function cleanNodes(client: Client): Promise<void> {
  const clean = async (node: NodeObject): Promise<void> => {
    const view = viewOf(node);
    const path = `${PATHS.nodes}/${view.metadata.name}`;
    const patch = patchFor(
      { ...view, ourTaints: [] },
      { hasAgent: false, isCordoned: false, dedications: [], lifted: [] },
    );
    try {
      if (patch) return await clean(await client.merge(path, patch));
      if (view.ourTaints.length > 0) {
        await client.merge(path, { metadata: { annotations: { [TAINTS_ANNOTATION]: null } } });
      }
    } catch (error) {
      if (hasStatus(error, 409)) await clean(await client.get(path));
      else if (!hasStatus(error, 404)) throw error;
    }
  };
  for await (const page of client.pages<NodeObject>(PATHS.nodes)) await mapConcurrently(page.items, clean);
}
