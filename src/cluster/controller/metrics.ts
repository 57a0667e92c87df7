// The controller's Prometheus metrics.
import { Counter, Gauge, type Registry } from 'prom-client';
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';

interface Definition {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}

export class Metrics {
  readonly leader: Gauge;
  readonly actions: Counter;
  readonly errors: Counter;
  readonly driftDetected: Counter;
  readonly driftRepaired: Counter;
  private readonly nodes: Gauge;
  private readonly drifted: Gauge;
  private readonly conditions: Gauge;

  constructor(registry: Registry) {
    const named = (name: string, help: string, ...labelNames: string[]): Definition => {
      return { name: `nodetailor_${name}`, help, labelNames, registers: [registry] };
    };
    this.leader = new Gauge(named('leader', 'Whether this replica leads.'));
    this.actions = new Counter(named('actions_total', 'Writes that the controller has made, by kind.', 'action'));
    this.errors = new Counter(named('errors_total', 'Requests that failed, other than by a conflict.'));
    this.driftDetected = new Counter(named('drift_detected_total', "Drifts found on a profile's nodes.", 'profile'));
    this.driftRepaired = new Counter(named('drift_repaired_total', "Drifts repaired on a profile's nodes.", 'profile'));
    this.nodes = new Gauge(named('nodes', "A profile's nodes in each phase.", 'profile', 'phase'));
    this.drifted = new Gauge(named('drifted_nodes', 'Nodes that have drifted from a profile.', 'profile'));
    this.conditions = new Gauge(named('profile_condition', 'Whether a condition holds.', 'profile', 'condition'));
  }

  /** With no budgets, as when a term ends, the series go. */
  show(budgets: readonly RolloutBudget[]): void {
    for (const gauge of [this.nodes, this.drifted, this.conditions]) gauge.reset();
    for (const { rollout, members } of budgets) {
      const profile = rollout.name;
      // Prometheus sees no increase in a series that begins at 1.
      for (const counter of [this.driftDetected, this.driftRepaired]) counter.inc({ profile }, 0);
      const counts = new Map<string, number>();
      for (const { phase } of members) counts.set(phase, (counts.get(phase) ?? 0) + 1);
      for (const [phase, count] of counts) this.nodes.set({ profile, phase }, count);
      this.drifted.set({ profile }, members.filter(({ drift }) => drift.length > 0).length);
      for (const { type, status } of rollout.profile.status?.conditions ?? []) {
        this.conditions.set({ profile, condition: type }, Number(status === 'True'));
      }
    }
  }
}
