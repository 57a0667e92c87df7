// The changes that an agent has reported in its plan, as lines to show.
import { plural } from '../../values/wording.ts';
import type { NodePlan } from '../node-state.ts';
import type { NodeState } from '../objects.ts';

export function withOmitted(lines: string[], omitted: number): string[] {
  return omitted > 0 ? [...lines, `and ${plural(omitted, 'more change')}`] : lines;
}

export function summaryLines({ summary, omitted = 0 }: NodePlan): string[] {
  return withOmitted(summary, omitted);
}

/** What it takes to bring a drifted node back to the configuration that it last committed. */
export function driftPlanOf(state: NodeState | undefined): NodePlan | undefined {
  const { plan, drift, applied } = state?.status ?? {};
  const own = [plan, drift].find((each) => each !== undefined && each.hash === applied?.hash);
  return own?.hasWork ? own : undefined;
}

export function driftOf(state: NodeState | undefined): string[] {
  const plan = driftPlanOf(state);
  return plan ? summaryLines(plan) : [];
}
