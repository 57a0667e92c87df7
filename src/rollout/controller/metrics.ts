import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { Gate } from '../../core/fleet/gate.ts';

interface Definition {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}

export class Metrics {
  readonly registry = new Registry();
  readonly leader = new Gauge(this.named('leader', 'Whether this replica leads.'));
  readonly actions = new Counter(this.named('actions_total', 'What the controller has done.', 'action'));
  readonly errors = new Counter(this.named('errors_total', 'Requests that failed, other than by a conflict.'));
  private readonly nodes = new Gauge(this.named('nodes', "A profile's nodes in each phase.", 'profile', 'phase'));
  private readonly drifted = new Gauge(this.named('drifted_nodes', 'Nodes that have strayed.', 'profile'));
  private readonly conditions = new Gauge(
    this.named('profile_condition', 'Whether a condition of a profile holds.', 'profile', 'condition'),
  );

  constructor() {
    // The default of 10 ms would wake an idle process a hundred times a second.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 1000 });
  }

  /** With no gates, as when a term ends, the series go. */
  show(gates: readonly Gate[]): void {
    for (const gauge of [this.nodes, this.drifted, this.conditions]) gauge.reset();
    for (const { rollout, members } of gates) {
      const profile = rollout.name;
      const counts = new Map<string, number>();
      for (const { phase } of members) counts.set(phase, (counts.get(phase) ?? 0) + 1);
      for (const [phase, count] of counts) this.nodes.set({ profile, phase }, count);
      this.drifted.set({ profile }, members.filter(({ drift }) => drift.length > 0).length);
      for (const { type, status } of rollout.profile.status?.conditions ?? []) {
        this.conditions.set({ profile, condition: type }, Number(status === 'True'));
      }
    }
  }

  private named(name: string, help: string, ...labelNames: string[]): Definition {
    return { name: `nodetailor_${name}`, help, labelNames, registers: [this.registry] };
  }
}
