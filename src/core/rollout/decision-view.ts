// A NodeState without the parts of its plan that only people read, since the controller holds one for every node.
import { driftPlanOf } from './status/agent-plan.ts';
import type { NodePlan } from './node-state.ts';
import type { NodeState } from './objects.ts';

/** `decide` and `statusOf` give the same for this as for the whole. Of the lines of a plan, they read only drift. */
export function forDecisions(state: NodeState): NodeState {
  if (!state.status) return state;
  const ofDrift = driftPlanOf(state);
  const status = { ...state.status };
  for (const field of ['plan', 'drift'] as const) {
    const plan = status[field];
    if (plan) status[field] = shortened(plan, plan === ofDrift ? plan.summary : []);
  }
  return { ...state, status };
}

function shortened({ subjects: _subjects, ...plan }: NodePlan, summary: string[]): NodePlan {
  const diagnostics = plan.diagnostics.map(({ code, severity }) => ({ code, severity, message: '', fix: '' }));
  return { ...plan, summary, diagnostics };
}
