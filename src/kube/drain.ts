// Moves a node's pods away through the eviction API, which is what makes disruption budgets count.
import { blockingBudgets, type DisruptionBudget } from '../core/k8s/drain-rules.ts';
import { podName, type Pod } from '../core/k8s/pods.ts';
import { ApiError, hasStatus, type Client } from './client.ts';

/** Asks once for each pod to leave, and returns why some could not. */
export async function evictPods(client: Client, pods: readonly Pod[]): Promise<string[]> {
  const refused = new Map<Pod, string>();
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const refusal = await evict(client, pod);
    if (refusal !== undefined) refused.set(pod, refusal);
  }
  const budgets = await budgetsInTheWay(client, [...refused.keys()]);
  const answers = [...refused].slice(0, 3).map(([pod, refusal]) => `${podName(pod)} was not evicted: ${refusal}`);
  return budgets.length > 0 ? budgets : answers;
}

/** The API server's reason, if it says no. */
async function evict(client: Client, { metadata: { name, namespace, uid } }: Pod): Promise<string | undefined> {
  try {
    await client.create(`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name, namespace },
      // A StatefulSet may already have started its successor, under the same name, on another node.
      deleteOptions: { preconditions: { uid } },
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return hasStatus(error, 404) || hasStatus(error, 409) ? undefined : error.message;
  }
}

export async function budgetsInTheWay(client: Client, pods: readonly Pod[]): Promise<string[]> {
  const budgets: DisruptionBudget[] = [];
  for (const namespace of new Set(pods.map(({ metadata }) => metadata.namespace))) {
    budgets.push(
      ...(await client.list<DisruptionBudget>(`/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`)),
    );
  }
  return blockingBudgets(pods, budgets);
}
