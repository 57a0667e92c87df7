// Leaves an Event on the Node, and a count, for each drift and each repair.
import { DriftTracker, type DriftNews } from '../../core/rollout/status/drift-tracker.ts';
import type { NodeRolloutStatus } from '../../core/rollout/turn/node-status.ts';
import type { EventSpec } from '../../kube/events.ts';
import { announce, type Context } from './context.ts';

/** A whole fleet may drift at once. */
const MOST_EVENTS_A_PASS = 50;

const EVENTS: Record<DriftNews['kind'], EventSpec> = {
  detected: { type: 'Warning', reason: 'Drifted', message: 'The node has drifted from' },
  repaired: { type: 'Normal', reason: 'DriftRepaired', message: 'Repaired the drift from' },
  ended: { type: 'Normal', reason: 'DriftEnded', message: 'No repair is needed any more for the drift from' },
};

export class DriftAnnouncer {
  private readonly tracker = new DriftTracker();
  private readonly untold: DriftNews[] = [];

  constructor(private readonly context: Context) {}

  /** False if some Events are left for the next pass. */
  announce(nodeStatuses: readonly NodeRolloutStatus[]): boolean {
    const { driftDetected, driftRepaired } = this.context.metrics;
    for (const news of this.tracker.observe(nodeStatuses)) {
      const counter = { detected: driftDetected, repaired: driftRepaired, ended: undefined }[news.kind];
      for (const profile of news.profiles) counter?.inc({ profile });
      this.untold.push(news);
    }
    for (const { node, kind, profiles, lines } of this.untold.splice(0, MOST_EVENTS_A_PASS)) {
      const { name, uid } = node.metadata;
      const event = EVENTS[kind];
      const message = `${event.message} ${profiles.join(', ') || 'its original state'}: ${lines.join('; ')}`;
      announce(this.context, { apiVersion: 'v1', kind: 'Node', name, uid }, { ...event, message });
    }
    return this.untold.length === 0;
  }
}
