// The controller's part of a node's plan. An agent cannot read its Node, so it cannot judge labels and taints.
import type { Taint } from '../k8s/taint.ts';
import type { Marks } from '../profile/node-marks.ts';
import type { DesiredContext, DesiredState, ResolvedRevisions } from './desired-state.ts';
import { evictingTaints, evictionReasons, selectionRefusal, soleCauseOfDrain } from './mark-rules.ts';
import { withMarks } from './marked-node.ts';
import { taintRefusal, withoutMisspelt } from './misspelt-taints.ts';
import type { NodeState, NodeView } from './objects.ts';

export interface MarkContext extends DesiredContext {
  /** The extended resources of all nodes. */
  offered: ReadonlySet<string>;
}

interface MarkVerdict {
  /** The NodeState with this verdict in its plan. It is for judging, and is never written. */
  judged: NodeState | undefined;
  /** What the Node is to carry now. Absent if a revision that would tell is no longer stored. */
  marks: Marks | undefined;
  /** The NoExecute taints that the pending drain is for, if it is for nothing else. */
  drainsFor: Taint[] | undefined;
}

export function markVerdict(
  node: NodeView,
  state: NodeState | undefined,
  desired: DesiredState,
  context: MarkContext,
): MarkVerdict {
  // The Node follows what its host has committed, not what it is still to get.
  const applied = context.resolve(state?.status?.applied?.profiles ?? []);
  const marks = safeMarks(node, applied, context);
  const plan = state?.status?.plan;
  if (!state || plan?.hash !== desired.configuration.hash) return { judged: state, marks, drainsFor: undefined };

  const refusal =
    plan.refusal ??
    selectionRefusal(node.labels, withMarks(node, desired.marks).labels, context.rollouts) ??
    taintRefusal(node, desired.marks.taints, context.offered);
  const evicting = plan.hasWork ? evictingTaints(marks ? withMarks(node, marks) : node, desired.marks) : [];
  if (refusal === plan.refusal && evicting.length === 0) return { judged: state, marks, drainsFor: undefined };

  const drainReasons = [...plan.drainReasons, ...evictionReasons(evicting)];
  const whole = { ...plan, refusal, cost: evicting.length > 0 ? 'drain' : plan.cost, drainReasons } as const;
  return {
    judged: { ...state, status: { ...state.status, plan: whole } },
    marks,
    drainsFor: soleCauseOfDrain(evicting, plan.cost),
  };
}

/** What was committed before these rules, or before a selector changed, has to pass them too. */
function safeMarks(node: NodeView, { marks, isComplete }: ResolvedRevisions, context: MarkContext): Marks | undefined {
  if (!isComplete) return undefined;
  const taints = withoutMisspelt(node, marks.taints, context.offered);
  const dedications = marks.dedications.filter((key) => taints.some((taint) => taint.key === key));
  if (selectionRefusal(node.labels, withMarks(node, marks).labels, context.rollouts) === undefined) {
    return { labels: marks.labels, taints, dedications };
  }
  const ours = Object.entries(node.owned.labels).filter(([key, { value }]) => node.labels[key] === value);
  return { labels: Object.fromEntries(ours.map(([key, { value }]) => [key, value])), taints, dedications };
}
