// What the pods that a podsReady gate selects say about each node.
import { isPodReady, podName, type Pod } from '../../k8s/pods.ts';
import { fewOf } from '../../values/wording.ts';

interface PodsOnNode {
  hasLivePod: boolean;
  unready: string[];
  failed: string[];
}

/** It takes the pods one at a time, and keeps only the names of those that are unwell. */
export class PodTally {
  private readonly nodes = new Map<string, PodsOnNode>();
  private hasDaemonPod = false;

  /** No pod that is meant to run is on any node. */
  get isEmpty(): boolean {
    return this.nodes.size === 0;
  }

  add(pod: Pod): void {
    const { metadata, spec, status } = pod;
    if (status?.phase === 'Succeeded') return;
    if (metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node')) this.hasDaemonPod = true;
    if (!spec.nodeName) return;
    const onNode = this.nodes.get(spec.nodeName) ?? { hasLivePod: false, unready: [], failed: [] };
    this.nodes.set(spec.nodeName, onNode);
    if (status?.phase === 'Failed') {
      onNode.failed.push(podName(pod));
      return;
    }
    onNode.hasLivePod = true;
    if (!isPodReady(pod) || metadata.deletionTimestamp) onNode.unready.push(podName(pod));
  }

  /** A node may have no pod of a Deployment, but has to have that of a DaemonSet, or a static one. */
  failureOn(node: string): string | undefined {
    const onNode = this.nodes.get(node);
    if (!onNode) return this.hasDaemonPod ? 'the node has no such pod' : undefined;
    const { hasLivePod, unready, failed } = onNode;
    // A pod that failed stays until somebody deletes it, so it counts only until it has a successor.
    if (!hasLivePod) return `${fewOf(failed)} ${failed.length === 1 ? 'has' : 'have'} failed`;
    return unready.length > 0 ? `${fewOf(unready)} ${unready.length === 1 ? 'is' : 'are'} not Ready` : undefined;
  }
}
