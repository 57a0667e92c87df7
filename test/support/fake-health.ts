// Fake health for a fake fleet: node conditions, pods and a Prometheus, and the readings that a controller would take of them.
import type { GateReading } from '../../src/core/rollout/gates/reading.ts';
import { FakeRollout } from './fake-rollout.ts';

export const GATES = [
  { nodeCondition: { type: 'KernelDeadlock', status: 'False' } },
  { podsReady: { namespace: 'kube-system', selector: { matchLabels: { app: 'cni' } } } },
  { prometheus: { url: 'http://prometheus.invalid', query: 'ALERTS' } },
];

export interface Trouble {
  kind: 'condition' | 'pods' | 'alert' | 'unreachable';
  /** Absent for trouble that is about the whole fleet. */
  node?: string | undefined;
  since: number;
}

export class GatedRollout extends FakeRollout {
  troubles: Trouble[] = [];
  private readonly gateReadings = new Map<string, GateReading>();

  override get fleet() {
    return { ...super.fleet, gateReadings: this.gateReadings };
  }

  troublesOf(name: string): Trouble[] {
    return this.troubles.filter(({ node }) => node === undefined || node === name);
  }

  private has(kind: Trouble['kind'], node?: string): boolean {
    return this.troubles.some((trouble) => trouble.kind === kind && trouble.node === node);
  }

  reportConditions(): void {
    for (const [name, { status }] of this.nodes) {
      status.conditions[1] = { type: 'KernelDeadlock', status: this.has('condition', name) ? 'True' : 'False' };
    }
  }

  readGates(): void {
    let fault: GateReading['fault'];
    if (this.has('alert')) fault = { kind: 'failing', message: 'an alert fires' };
    if (this.has('unreachable')) fault = { kind: 'unreadable', message: 'no answer' };
    const nodes = new Map([...this.nodes.keys()].map((name) => [name, this.has('pods', name) ? 'unready' : undefined]));
    const time = { startedAt: this.now, endedAt: this.now };
    for (const { metadata } of this.profiles.values()) {
      this.gateReadings.set(metadata.uid, { generation: metadata.generation, time, fault, nodes });
    }
  }
}
