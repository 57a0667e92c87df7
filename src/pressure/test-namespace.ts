// The temporary namespace of one pressure test, and the pods in it.
import { NAMESPACES, TemporaryNamespace } from '../cluster/client/temporary-namespace.ts';
import { RUN_LABEL } from '../core/pressure/claim.ts';
import { unless, type Client } from '../kube/client.ts';
import { mapConcurrently } from '../kube/concurrently.ts';
import { retryTransient, until } from '../kube/retry.ts';
import { ACCOUNT, type NamedPod } from './pods.ts';

/** Half of it is for the pods. */
export const NAMESPACE_REMOVAL_MS = 30_000;

export class TestNamespace extends TemporaryNamespace {
  /** When each pod was asked for, by `namespace/name`. */
  readonly createdAt = new Map<string, number>();

  constructor(
    client: Client,
    prefix: string,
    private readonly run: string,
  ) {
    super(client, prefix);
  }

  /** `lifeMs` is the longest that the test can take. A later test removes the namespace after that at the latest. */
  open(lifeMs: number, needsHostNetwork: boolean): Promise<void> {
    const labels = {
      [RUN_LABEL]: this.run,
      ...(needsHostNetwork && { 'pod-security.kubernetes.io/enforce': 'privileged' }),
    };
    return this.create({ component: 'pressure', labels, account: ACCOUNT, lifeMs });
  }

  async createPods(pods: readonly NamedPod[], signal: AbortSignal): Promise<void> {
    await mapConcurrently(pods, async (pod) => {
      signal.throwIfAborted();
      this.createdAt.set(`${this.namespace}/${pod.metadata.name}`, Date.now());
      await this.client.create(`${this.path}/pods`, pod);
    });
  }

  async deletePod(name: string): Promise<void> {
    await retryTransient(() => this.client.delete(`${this.path}/pods/${name.slice(this.namespace.length + 1)}`));
  }

  /** False if some were still there after the wait, as on a node that is down. Their objects go all the same. */
  deleteAllPods(waitMs: number): Promise<boolean> {
    return retryTransient(() => deletePods(this.client, this.path, waitMs));
  }

  async close(): Promise<void> {
    if (this.mayExist) await removeNamespace(this.client, this.namespace);
  }
}

export function removeNamespace(client: Client, name: string): Promise<void> {
  const home = `${NAMESPACES}/${name}`;
  return retryTransient(async () => {
    // An account that could not create it has nothing to delete.
    if (!(await unless(403, client.find(home)))) return;
    await deletePods(client, home, NAMESPACE_REMOVAL_MS / 2);
    await client.delete(home);
    await until(async () => (await client.find(home)) === undefined, NAMESPACE_REMOVAL_MS / 2);
  });
}

async function deletePods(client: Client, home: string, waitMs: number): Promise<boolean> {
  const pods = `${home}/pods`;
  await client.delete(pods);
  if (await until(async () => (await client.list(pods)).length === 0, waitMs)) return true;
  await client.delete(pods, { gracePeriodSeconds: 0 });
  return false;
}
