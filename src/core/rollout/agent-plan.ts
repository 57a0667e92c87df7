// The changes that an agent has reported in its plan, as lines to show.
import { plural } from '../values/wording.ts';
import type { NodePlan } from './node-state.ts';
import type { NodeState } from './objects.ts';

export function withOmitted(lines: string[], omitted: number): string[] {
  return omitted > 0 ? [...lines, `and ${plural(omitted, 'more change')}`] : lines;
}

export function summaryLines({ summary, omitted = 0 }: NodePlan): string[] {
  return withOmitted(summary, omitted);
}

/** What has strayed from the configuration that the node last committed. */
export function driftOf(state: NodeState | undefined): string[] {
  const { plan, applied } = state?.status ?? {};
  return plan?.hasWork && plan.hash === applied?.hash ? summaryLines(plan) : [];
}
