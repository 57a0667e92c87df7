// Starts an agent again on a node under pressure, whose kubelet admits only critical pods.
// Agents are not critical otherwise, since both the scheduler and the kubelet preempt for a critical pod.
import type { Node, Pod } from 'kubernetes-types/core/v1.js';
import { endingByKubelet, isRunning, type Pod as PodOnNode } from '../../core/k8s/pods.ts';
import { formatLabels } from '../../core/k8s/selector.ts';
import { isAgent } from '../../core/rollout/agent-pod.ts';
import { AGENT_LABEL, AGENT_LABELS, PATHS } from '../../core/rollout/names.ts';
import type { NodeView } from '../../core/rollout/objects.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { AGENT_NAME, RESCUE_CLASS } from '../shared/names.ts';
import { announce, reportFailure, type Context } from './context.ts';

const LOOK_EVERY_MS = 5000;

export class AgentRescue {
  private lookedAt = -Infinity;

  constructor(private readonly context: Context) {}

  /** False while a node that should have an agent is under pressure, since an eviction comes with no event. */
  async run(nodes: Iterable<NodeView>): Promise<boolean> {
    const pressed = new Map<string, NodeView>();
    for (const node of nodes) if (isPressed(node)) pressed.set(node.metadata.name, node);
    if (pressed.size === 0) return true;
    if (Date.now() - this.lookedAt < LOOK_EVERY_MS) return false;
    this.lookedAt = Date.now();
    try {
      const query = { labelSelector: formatLabels(AGENT_LABELS), fieldSelector: 'status.phase=Failed' };
      const failed = await this.context.client.list<Pod>(PATHS.pods, query, 'cached');
      const evicted = failed.filter((pod) => endingByKubelet(pod as PodOnNode)?.reason === 'Evicted');
      const oneForEachNode = new Map(evicted.map((pod) => [pressed.get(pod.spec?.nodeName ?? ''), pod]));
      await mapConcurrently([...oneForEachNode], async ([node, pod]) => node && this.rescue(node, pod));
    } catch (error) {
      reportFailure(this.context, error, { action: 'rescue-agent' }, 'a request failed');
    }
    return false;
  }

  /** Only into a free place. The pressure's taint keeps the scheduler from filling that meanwhile. */
  private async rescue({ metadata: { name, uid } }: NodeView, evicted: Pod): Promise<void> {
    const { client } = this.context;
    const [node] = await client.list<Node>(PATHS.nodes, { fieldSelector: `metadata.name=${name}` });
    const pods = (await client.list<PodOnNode>('/api/v1/pods', { fieldSelector: `spec.nodeName=${name}` })).filter(
      isRunning,
    );
    const hasRoom = pods.length < Number(node?.status?.allocatable?.pods);
    if (!hasRoom || pods.some(isAgent)) return;
    await client.create(PATHS.pods, criticalCopyOf(evicted));
    const message = 'The kubelet turned the agent away under pressure, so it now runs as a critical pod.';
    announce(
      this.context,
      { apiVersion: 'v1', kind: 'Node', name, uid },
      { type: 'Warning', reason: 'AgentRescued', message },
    );
  }
}

function isPressed({ pressures, isReady, labels }: NodeView): boolean {
  return pressures.length > 0 && isReady && labels[AGENT_LABEL] === 'true';
}

/** With the same labels, the DaemonSet adopts it in place of its own, and replaces it at the next upgrade. */
function criticalCopyOf({ metadata, spec }: Pod): Pod {
  return {
    metadata: { generateName: `${AGENT_NAME}-`, labels: metadata?.labels },
    spec: spec && { ...spec, priorityClassName: RESCUE_CLASS, priority: undefined, preemptionPolicy: undefined },
  };
}
