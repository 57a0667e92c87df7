// A load can evict the controller. If only test nodes could run it, their cordon keeps its successors Pending.
import { isRunning, type Pod } from '../core/k8s/pods.ts';
import { formatLabels } from '../core/k8s/selector.ts';
import { CONTROLLER_LABELS, PATHS } from '../core/rollout/names.ts';
import { viewOf, type NodeObject } from '../core/rollout/objects.ts';
import { reasonOf } from '../core/values/wording.ts';
import type { Client } from '../kube/client.ts';

const POLL_MS = 5000;

/** For work that waits for the controller. */
export async function keepingController<T>(
  client: Client,
  testNodes: readonly { name: string }[],
  say: (line: string) => void,
  work: () => Promise<T>,
): Promise<T> {
  let lastLine: string | undefined;
  const check = async (): Promise<void> => {
    const line = await placeStrandedController(client, testNodes).then(
      (node) => node && `The controller has no other node to run on, so it starts again on ${node}.`,
      (error: unknown) => `Could not make sure that the controller has a node: ${reasonOf(error)}`,
    );
    if (line && line !== lastLine) say(line);
    lastLine = line;
  };
  const timer = setInterval(() => void check(), POLL_MS);
  try {
    await check();
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** Binds its pods to a test node, which leaves the cordon whole. Returns that node, if there was a need. */
export async function placeStrandedController(
  client: Client,
  testNodes: readonly { name: string }[],
): Promise<string | undefined> {
  const listed = await client.list<Pod>(PATHS.pods, { labelSelector: formatLabels(CONTROLLER_LABELS) });
  const pods = listed.filter((pod) => isRunning(pod) && !pod.metadata.deletionTimestamp);
  if (pods.length === 0 || !pods.every(isUnschedulable)) return undefined;

  for (const { name } of testNodes) {
    const node = await client.find<NodeObject>(`${PATHS.nodes}/${name}`);
    if (!node || !canKeepPods(node)) continue;
    for (const { metadata } of pods) {
      const binding = { apiVersion: 'v1', kind: 'Binding', metadata: { name: metadata.name }, target: { name } };
      await client.create(`${PATHS.pods}/${metadata.name}/binding`, binding);
    }
    return name;
  }
  return undefined;
}

function isUnschedulable({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable') ?? false;
}

/** Under MemoryPressure, the kubelet still admits a pod that has requests. */
function canKeepPods(node: NodeObject): boolean {
  const { isReady, taints, pressures } = viewOf(node);
  const rejectsPods = pressures.some(({ type }) => type !== 'MemoryPressure');
  return isReady && !rejectsPods && taints.every(({ effect }) => effect !== 'NoExecute');
}
