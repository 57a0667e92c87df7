// Fake health for a fake fleet: node conditions, pods and a Prometheus.
import type { GateFault } from '../../src/core/rollout/gates/reading.ts';
import { GatedRollout } from './fake-gates.ts';

export const GATES = [
  { nodeCondition: { type: 'KernelDeadlock', status: 'False' } },
  { podsReady: { namespace: 'kube-system', selector: { matchLabels: { app: 'cni' } } } },
  { prometheus: { url: 'http://prometheus.invalid', query: 'ALERTS' } },
];

interface Trouble {
  kind: 'condition' | 'pods' | 'alert' | 'unreachable';
  /** Absent for trouble that is about the whole fleet. */
  node?: string | undefined;
  since: number;
}

export class AilingRollout extends GatedRollout {
  troubles: Trouble[] = [];

  override failureOn = (node: string) => (this.has('pods', node) ? 'a pod is not Ready' : undefined);
  override fault = (): GateFault | undefined => {
    if (this.has('unreachable')) return { kind: 'unreadable', message: 'no answer' };
    return this.has('alert') ? { kind: 'failing', message: 'an alert fires' } : undefined;
  };

  override control(lands?: () => boolean): void {
    for (const [name, { status }] of this.nodes) {
      status.conditions[1] = { type: 'KernelDeadlock', status: this.has('condition', name) ? 'True' : 'False' };
    }
    super.control(lands);
  }

  trouble(kind: Trouble['kind'], node?: string): void {
    this.troubles.push({ kind, node, since: this.now });
  }

  troublesOf(name: string): Trouble[] {
    return this.troubles.filter(({ node }) => node === undefined || node === name);
  }

  private has(kind: Trouble['kind'], node?: string): boolean {
    return this.troubles.some((trouble) => trouble.kind === kind && trouble.node === node);
  }

  isReady(name: string): boolean {
    return this.nodes.get(name).status.conditions[0].status === 'True';
  }

  isLive(profile: string): boolean {
    return this.profiles.has(profile) && !this.profiles.get(profile).metadata.deletionTimestamp;
  }
}
