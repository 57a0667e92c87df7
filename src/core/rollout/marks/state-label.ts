// The label that shows a node's phase to kubectl. It rides on the controller's other writes wherever it can.
import { API_GROUP } from '../../k8s/kinds.ts';
import { parseTime } from '../../values/time.ts';
import type { Action } from '../actions.ts';
import type { StateSpec } from '../node-state.ts';
import type { NodeRolloutStatus, Phase } from '../turn/node-status.ts';
import type { NodeState } from '../objects.ts';
import { isDrainingTurn } from '../settings.ts';
import { isApproved, openTurn } from '../turn/turn-state.ts';

/** On a NodeState. */
export const STATE_LABEL = `${API_GROUP}/state`;

/** A node is labelled so as soon as it is asked for a plan, which saves a write for each node of a rollout. */
export const AWAITING_PLAN: Phase = 'Waiting';
/** Enough for a new agent to pull its image and report. */
const USUAL_PLANNING_MS = 60_000;

export interface Relabelling {
  state: NodeState;
  phase: Phase;
}

/** The phase that writing this spec leads to. `undefined` if it leads to no other. */
export function phaseAfter(state: NodeState, spec: StateSpec): Phase | undefined {
  const next = { ...state, spec };
  const turn = openTurn(next);
  if (turn) return isDrainingTurn(turn) && !isApproved(next) ? 'Draining' : 'Changing';
  if (spec.desired.hash !== state.spec.desired.hash) return AWAITING_PLAN;
  if (spec.turn?.gaveUpAt) return 'Blocked';
  return state.spec.turn && !spec.turn ? 'Waiting' : undefined;
}

/** The labels that are wrong, and that none of `actions` is about to overtake. */
export function relabellings(
  nodeStatuses: readonly NodeRolloutStatus[],
  actions: readonly Action[],
  now: number,
): Relabelling[] {
  const written = new Set(actions.flatMap((action) => (writesState(action) ? [action.state.metadata.name] : [])));
  return nodeStatuses.flatMap(({ node, state, phase, patch, isDenied }) => {
    const shown = state?.metadata.labels?.[STATE_LABEL];
    if (!state || shown === phase || written.has(state.metadata.name)) return [];
    // It is Changing only until its Node has been patched.
    if (phase === 'Changing' && patch && !isDenied) return [];
    const isPlanDue = phase === 'Planning' && shown === AWAITING_PLAN && node.isReady;
    return isPlanDue && now < parseTime(state.spec.desired.at) + USUAL_PLANNING_MS ? [] : [{ state, phase }];
  });
}

function writesState(action: Action): action is Extract<Action, { kind: 'write-spec' | 'delete-state' }> {
  return action.kind === 'write-spec' || action.kind === 'delete-state';
}
