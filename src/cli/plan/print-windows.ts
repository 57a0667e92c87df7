// What a plan says of maintenance windows.
import type { PlannedProfile, PlannedWindow } from '../../core/preview/plan-types.ts';
import { someNames } from '../inspect/wording.ts';

export function windowLines(profiles: readonly PlannedProfile[]): string[] {
  return [...new Set(profiles.flatMap(({ windows = [] }) => windows.map(describeWindow)))];
}

function describeWindow({ nodes, open, opensAt, closesAt, message }: PlannedWindow): string {
  const names = someNames(nodes);
  if (open) return `Window: ${message}.${closesAt ? ' A node that has not started by then waits for the next.' : ''}`;
  return opensAt ? `Window: ${message}. Waiting until then: ${names}.` : `Window: ${message}. Cannot change: ${names}.`;
}
