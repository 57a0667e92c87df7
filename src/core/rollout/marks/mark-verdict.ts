// The controller's part of a node's plan. An agent cannot read its Node, so it cannot judge labels and taints.
import { taintIdentity, type Taint } from '../../k8s/taint.ts';
import type { Marks } from '../../profile/node-marks.ts';
import type { DesiredContext, DesiredState, ResolvedRevisions } from '../desired-state.ts';
import { evictingTaints, evictionReasons, selectionRefusal, soleCauseOfDrain } from './mark-rules.ts';
import { withMarks } from './marked-node.ts';
import { taintRefusal, withoutMisspelt } from './misspelt-taints.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { isDrainingTurn } from '../settings.ts';
import { isApproved, verifiedAt } from '../turn/turn-state.ts';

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
  const safe = safeMarks(node, applied, context);
  const marks = safe && !isDrained(node, state, context.now) ? withoutEvictions(node, safe) : safe;
  const plan = state?.status?.plan;
  if (!state || plan?.hash !== desired.configuration.hash) return { judged: state, marks, drainsFor: undefined };

  const refusal =
    plan.refusal ??
    selectionRefusal(node.labels, withMarks(node, desired.marks).labels, context.rollouts) ??
    taintRefusal(node, desired.marks.taints, context.offered);
  // An agent sees no work in a taint that somebody has taken off the Node.
  const evicting =
    plan.hasWork || marks !== safe ? evictingTaints(marks ? withMarks(node, marks) : node, desired.marks) : [];
  if (refusal === plan.refusal && evicting.length === 0) return { judged: state, marks, drainsFor: undefined };

  const drainReasons = [...plan.drainReasons, ...evictionReasons(evicting)];
  const whole = {
    ...plan,
    refusal,
    drainReasons,
    ...(evicting.length > 0 && ({ hasWork: true, cost: plan.cost === 'reboot' ? 'reboot' : 'drain' } as const)),
  };
  return {
    judged: { ...state, status: { ...state.status, plan: whole } },
    marks,
    drainsFor: soleCauseOfDrain(evicting, plan.cost),
  };
}

/** Its latest turn has drained it, and no pod can have come back. A cordon of somebody else's tells that only at first. */
function isDrained(node: NodeView, state: NodeState | undefined, now: number): boolean {
  const turn = state?.spec.turn;
  if (!state || !turn || !isDrainingTurn(turn) || !isApproved(state) || !node.isCordoned) return false;
  return node.hasOurCordon || now < verifiedAt(state) + turn.verifyTimeoutMs;
}

/** Leaves each taint that would evict pods as the node has it. It is `marks` itself if there is none. */
function withoutEvictions(node: NodeView, marks: Marks): Marks {
  const held = evictingTaints(node, marks).map(taintIdentity);
  const isHeld = (taint: Taint): boolean => held.includes(taintIdentity(taint));
  if (!marks.taints.some(isHeld)) return marks;
  return { ...marks, taints: [...marks.taints.filter((taint) => !isHeld(taint)), ...node.taints.filter(isHeld)] };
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
