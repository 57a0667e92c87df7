// Whether the API server reaches this node's kubelet, found out with no right to any real pod's log.
import { randomInt } from 'node:crypto';
import { PATHS } from '../../core/rollout/names.ts';
import type { NodeObject } from '../../core/rollout/objects.ts';
import { getAt, type Json } from '../../core/values/json.ts';
import { hasStatus, unless, type Client } from '../../kube/client.ts';
import { UNPRIVILEGED } from '../shared/code-bundle.ts';

/** RBAC grants logs by a pod's exact name, so all nodes share these. A node holds one for three requests. */
export const PLACEHOLDER_NAMES = Array.from({ length: 16 }, (_, index) => `nodetailor-placeholder-${index}`);

/** For a pod that it does not know, and with its debugging handlers off. */
const KUBELET_ANSWERS = [400, 404, 405];
const MOST_TRIES = 8;

export interface OwnPod {
  namespace: string;
  name: string;
}

function podPath({ namespace, name }: OwnPod): string {
  return `/api/v1/namespaces/${namespace}/pods/${name}`;
}

/**
 * The API server passes a request for a pod's log to that pod's kubelet. So this makes a mirror pod, which no kubelet
 * runs, as the `kubelet`, and asks for its log as `ours`. A kubelet deletes one that is left behind.
 */
export async function reachesKubelet(ours: Client, kubelet: Client, node: string, pod: OwnPod): Promise<boolean> {
  const [owner, own] = await Promise.all([
    kubelet.get<NodeObject>(`${PATHS.nodes}/${node}`),
    kubelet.get<Json>(podPath(pod)),
  ]);
  // Ours, since a cluster's policy may admit only some images.
  const image = getAt(own, ['spec', 'containers', 0, 'image']) as string;
  const first = randomInt(PLACEHOLDER_NAMES.length);
  for (const name of [...PLACEHOLDER_NAMES, ...PLACEHOLDER_NAMES].slice(first, first + MOST_TRIES)) {
    const path = podPath({ namespace: pod.namespace, name });
    const collection = `/api/v1/namespaces/${pod.namespace}/pods`;
    const made = await unless(409, kubelet.create<NodeObject>(collection, placeholder(name, owner, image)));
    if (!made) continue;
    const isAnswered = await ours.text('GET', `${path}/log?limitBytes=1`).then(
      () => true,
      (error: unknown) => KUBELET_ANSWERS.some((status) => hasStatus(error, status)),
    );
    const wasStillThere = await remove(kubelet, path, made.metadata.uid);
    // Without the pod, a 404 may have been the API server's own, or another node's.
    if (wasStillThere || !isAnswered) return isAnswered;
  }
  return false;
}

async function remove(kubelet: Client, path: string, uid: string): Promise<boolean> {
  try {
    await kubelet.text('DELETE', path, { gracePeriodSeconds: 0, preconditions: { uid } });
    return true;
  } catch (error) {
    // It is gone, or the name is now another node's.
    if ([403, 404, 409].some((status) => hasStatus(error, status))) return false;
    throw error;
  }
}

function placeholder(name: string, { metadata: node }: NodeObject, image: string): object {
  return {
    metadata: {
      name,
      annotations: { 'kubernetes.io/config.mirror': name, 'kubernetes.io/config.source': 'file' },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: node.name, uid: node.uid, controller: true }],
    },
    spec: {
      nodeName: node.name,
      tolerations: [{ operator: 'Exists' }],
      containers: [{ name: 'never-runs', image, securityContext: UNPRIVILEGED }],
    },
  };
}
