// The throw-away namespace of one test.
import { randomBytes } from 'node:crypto';
import { componentLabels, EXPIRY_ANNOTATION } from '../core/rollout/names.ts';
import { RUN_LABEL } from '../core/pressure/claim.ts';
import type { JsonObject } from '../core/values/json.ts';
import { formatLabels } from '../core/k8s/selector.ts';
import { formatTime } from '../core/values/time.ts';
import { unless, type Client } from '../kube/client.ts';
import { mapConcurrently } from '../kube/concurrently.ts';
import { retryTransient, until } from '../kube/retry.ts';
import { ACCOUNT } from './pods.ts';

export const NAMESPACES = '/api/v1/namespaces';
const LABELS = componentLabels('pressure');
export const TEST_NAMESPACE_SELECTOR = formatLabels(LABELS);
const POD_REMOVAL_MS = 60_000;

export class TestNamespace {
  readonly namespace: string;
  /** When each pod was asked for, by `namespace/name`. */
  readonly createdAt = new Map<string, number>();
  private readonly home: string;

  constructor(
    private readonly client: Client,
    prefix: string,
    private readonly run: string,
  ) {
    // Named here and not by the server, so that it can be deleted even if the answer to its creation is lost.
    this.namespace = `${prefix}-${randomBytes(4).toString('hex')}`;
    this.home = `${NAMESPACES}/${this.namespace}`;
  }

  /** `lifeMs` is the longest that the test can take. A later test removes the namespace after that at the latest. */
  async open(lifeMs: number, needsHostNetwork: boolean): Promise<void> {
    const labels = {
      ...LABELS,
      [RUN_LABEL]: this.run,
      ...(needsHostNetwork && { 'pod-security.kubernetes.io/enforce': 'privileged' }),
    };
    const annotations = { [EXPIRY_ANNOTATION]: formatTime(Date.now() + lifeMs) };
    await this.client.create(NAMESPACES, { metadata: { name: this.namespace, labels, annotations } });
    // The default account comes a moment later, and a pod is refused without one.
    await this.client.create(`${this.home}/serviceaccounts`, { metadata: { name: ACCOUNT } });
  }

  async createPods(pods: readonly JsonObject[], signal: AbortSignal): Promise<void> {
    await mapConcurrently(pods, async (pod) => {
      signal.throwIfAborted();
      this.createdAt.set(`${this.namespace}/${(pod.metadata as { name: string }).name}`, Date.now());
      await this.client.create(`${this.home}/pods`, pod);
    });
  }

  async deletePod(name: string): Promise<void> {
    await retryTransient(() => this.client.delete(`${this.home}/pods/${name.slice(this.namespace.length + 1)}`));
  }

  /** False if some were still there after the wait, as on a node that is down. Their objects go all the same. */
  deleteAllPods(waitMs = POD_REMOVAL_MS): Promise<boolean> {
    return retryTransient(() => deletePods(this.client, this.home, waitMs));
  }

  close(): Promise<void> {
    return removeNamespace(this.client, this.namespace);
  }
}

export function removeNamespace(client: Client, name: string): Promise<void> {
  const home = `${NAMESPACES}/${name}`;
  return retryTransient(async () => {
    // An account that could not create it has nothing to delete.
    if (!(await unless(403, client.find(home)))) return;
    await deletePods(client, home, POD_REMOVAL_MS / 4);
    await client.delete(home);
    await until(async () => (await client.find(home)) === undefined, POD_REMOVAL_MS / 4);
  });
}

async function deletePods(client: Client, home: string, waitMs: number): Promise<boolean> {
  const pods = `${home}/pods`;
  await client.delete(pods);
  if (await until(async () => (await client.list(pods)).length === 0, waitMs)) return true;
  await client.delete(pods, { gracePeriodSeconds: 0 });
  return false;
}
