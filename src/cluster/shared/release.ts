// Takes nodetailor's marks off the Nodes and the profiles, and leaves what is on the hosts.
import { NO_MARKS } from '../../core/profile/node-marks.ts';
import {
  DRAIN_PENDING_TAINT,
  FINALIZER,
  MARKS_ANNOTATION,
  PATHS,
  TAINTS_ANNOTATION,
} from '../../core/rollout/names.ts';
import { patchFor } from '../../core/rollout/marks/node-patch.ts';
import { viewOf, type Metadata, type NodeObject } from '../../core/rollout/objects.ts';
import { NOTHING_OWNED } from '../../core/rollout/marks/owned-marks.ts';
import { hasStatus, unless, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';

type Listed = { metadata: Metadata };

/**
 * A profile's labels and taints are changes like any other, and stay: only the notes that they are ours go. The taints
 * of `dedicatedTo` go too, unless told otherwise, since the webhook that lets pods tolerate them is about to.
 */
export async function releaseNodes(client: Client, keepsDedications = false): Promise<void> {
  const clean = async (node: NodeObject): Promise<void> => {
    const view = viewOf(node);
    const path = `${PATHS.nodes}/${view.metadata.name}`;
    const patch = patchFor(
      { ...view, owned: NOTHING_OWNED, ourTaints: keepsDedications ? [] : view.ourTaints },
      { hasAgent: false, isCordoned: false, marks: NO_MARKS, lifted: [DRAIN_PENDING_TAINT] },
    );
    const notes = [TAINTS_ANNOTATION, MARKS_ANNOTATION].filter((name) => name in (node.metadata.annotations ?? {}));
    try {
      if (patch) return await clean(await client.merge(path, patch));
      if (notes.length > 0) {
        await client.merge(path, { metadata: { annotations: Object.fromEntries(notes.map((name) => [name, null])) } });
      }
    } catch (error) {
      if (hasStatus(error, 409)) await clean(await client.get(path));
      else if (!hasStatus(error, 404)) throw error;
    }
  };
  for await (const page of client.pages<NodeObject>(PATHS.nodes)) await mapConcurrently(page.items, clean);
}

export async function releaseProfiles(client: Client): Promise<void> {
  for (const { metadata } of (await unless(404, client.list<Listed>(PATHS.profiles))) ?? []) {
    await setFinalizer(client, `${PATHS.profiles}/${metadata.name}`, false);
  }
}

/** Other finalizers stay as they are. An object that is gone needs none. */
export async function setFinalizer(client: Client, path: string, isWanted: boolean): Promise<void> {
  const object = await client.find<Listed>(path);
  const { resourceVersion, finalizers: present = [] } = object?.metadata ?? {};
  if (!object || present.includes(FINALIZER) === isWanted) return;
  const finalizers = isWanted ? [...present, FINALIZER] : present.filter((name) => name !== FINALIZER);
  try {
    await unless(404, client.merge(path, { metadata: { resourceVersion, finalizers } }));
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    await setFinalizer(client, path, isWanted);
  }
}
