// Lets the installation be deleted with kubectl while profiles exist: nothing hangs, and every node stays as it is.
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import type { Metadata } from '../../core/rollout/objects.ts';
import { unless, type Client } from '../../kube/client.ts';
import { MANAGED_BY } from '../../kube/events.ts';
import { pause } from '../../kube/pause.ts';
import { retry } from '../../kube/retry.ts';
import { CONTROLLER_NAME, RBAC_GROUP } from '../shared/names.ts';
import { releaseNodes, releaseProfiles, setFinalizer } from '../shared/release.ts';
import { ACCOUNT_PATH, NAMESPACE_PATH, REMOVAL_PATHS, REMOVAL_ROLE, REMOVAL_RULES } from '../shared/removal-access.ts';
import { reportFailure, type Context } from './context.ts';

/** A pod has 30 s to stop, and the finalizers matter most. */
const FOR_NODES_MS = 20_000;
const RETRIES = { retries: 3, minTimeout: 300 };
const AFTER_FAILURE_MS = 60_000;

async function namespaceOf(client: Client): Promise<Metadata> {
  return (await client.get<{ metadata: Metadata }>(NAMESPACE_PATH)).metadata;
}

/** The namespace is the first of the manifests, so it is deleted before anything that a decision rests on. */
export async function isBeingRemoved(client: Client): Promise<boolean> {
  return (await unless(403, namespaceOf(client)))?.deletionTimestamp !== undefined;
}

/** Only the controller removes a profile's finalizer. So while there are profiles, its access has to outlast the manifests. */
export class RemovalAccess {
  private isHeld: boolean | undefined;
  private failedAt = 0;

  constructor(private readonly context: Context) {}

  async hold(isNeeded: boolean): Promise<void> {
    if (this.isHeld === isNeeded || Date.now() - this.failedAt < AFTER_FAILURE_MS) return;
    const { client } = this.context;
    try {
      const namespace = await namespaceOf(client);
      if (namespace.deletionTimestamp) return;
      if (isNeeded) await grantRemoval(client, namespace);
      // A token is void once its account is gone.
      await setFinalizer(client, ACCOUNT_PATH, isNeeded);
      this.isHeld = isNeeded;
    } catch (error) {
      this.failedAt = Date.now();
      reportFailure(this.context, error, {}, 'cannot prepare for a removal with kubectl');
    }
  }
}

/** The namespace owns both objects, so they are collected once it is gone. */
async function grantRemoval(client: Client, { name, uid }: Metadata): Promise<void> {
  const apiVersion = `${RBAC_GROUP}/v1`;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name, uid }];
  const metadata = { name: REMOVAL_ROLE, labels: MANAGED_BY, ownerReferences };
  await client.apply(REMOVAL_PATHS.role, { apiVersion, kind: 'ClusterRole', metadata, rules: REMOVAL_RULES });
  await client.apply(REMOVAL_PATHS.binding, {
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata,
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: REMOVAL_ROLE },
    subjects: [{ kind: 'ServiceAccount', name: CONTROLLER_NAME, namespace: NAMESPACE }],
  });
}

/** A GitOps tool deletes the namespace last, and would wait for the account before it does. */
async function isLastToRun(client: Client): Promise<boolean> {
  if (await isBeingRemoved(client)) return true;
  const account = await unless(403, client.get<{ metadata: Metadata }>(ACCOUNT_PATH));
  return account?.metadata.deletionTimestamp !== undefined;
}

/** For a replica that has been told to stop. Each does all of it, and the first to finish ends the other's access. */
export async function releaseIfRemoved({ client, log }: Pick<Context, 'client' | 'log'>): Promise<void> {
  const warn = (error: Error): void => log.warn({ error: error.message }, 'cannot release the nodes and profiles');
  try {
    if (!(await retry(() => isLastToRun(client), RETRIES))) return;
    log.info('nodetailor is being removed: the nodes keep their changes');
    const waiting = new AbortController();
    const releasing = retry(() => releaseNodes(client), RETRIES).catch(warn);
    await Promise.race([releasing, pause(FOR_NODES_MS, waiting.signal)]);
    waiting.abort();
    await retry(() => releaseProfiles(client), RETRIES);
    await retry(() => setFinalizer(client, ACCOUNT_PATH, false), RETRIES);
  } catch (error) {
    warn(error as Error);
  }
}
