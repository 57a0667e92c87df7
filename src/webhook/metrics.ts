// The webhook's Prometheus metrics.
import { Counter, type Registry } from 'prom-client';

export type Result = 'patched' | 'unchanged' | 'refused' | 'invalid';

export interface RouteTally extends Record<Result, number> {
  seconds: number;
}

/** A request adds to plain numbers, which are handed to the registry only when someone asks. */
export class AdmissionMetrics {
  private readonly tallies = new Map<string, RouteTally>();

  constructor(registry: Registry) {
    const { tallies } = this;
    const common = { labelNames: ['route', 'result'], registers: [registry] };
    new Counter({
      ...common,
      name: 'nodetailor_admission_requests_total',
      help: 'Admission requests.',
      collect() {
        this.reset();
        for (const [route, { seconds: _seconds, ...counts }] of tallies) {
          for (const [result, count] of Object.entries(counts)) this.inc({ route, result }, count);
        }
      },
    });
    new Counter({
      ...common,
      name: 'nodetailor_admission_seconds_total',
      help: 'The time from the end of a request to its answer.',
      collect() {
        this.reset();
        for (const [route, { seconds }] of tallies) this.inc({ route }, seconds);
      },
    });
  }

  tallyFor(route: string): RouteTally {
    const tally = { patched: 0, unchanged: 0, refused: 0, invalid: 0, seconds: 0 };
    this.tallies.set(route, tally);
    return tally;
  }
}
