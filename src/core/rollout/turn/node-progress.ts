// How far one node has got towards what it should have, read from its NodeState.
import { formatSpan } from '../../values/time.ts';
import type { DesiredState } from '../desired-state.ts';
import { permitsOf } from './losses.ts';
import type { Cost, RebootStep, Turn } from '../node-state.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { settingsFor } from '../start/reboot-causes.ts';
import { describeStep, rebootStepOf } from './reboot-progress.ts';
import { costUnder, drainsFirst, isDrainingTurn, whyForbidden } from '../settings.ts';
import { unverifiedOf } from './test-pod-outcome.ts';
import { isApproved, isFailure, isOverdue, openTurn, remarkOf, repairId, resultOf } from './turn-state.ts';

export type Phase =
  'Updated' | 'Kept' | 'Planning' | 'Waiting' | 'Draining' | 'Changing' | 'Blocked' | 'Refused' | 'Failed';

export interface Progress {
  readonly phase: Phase;
  readonly message: string;
  /** Of the pending change. */
  readonly cost?: Cost | undefined;
  /** How far its reboot has got. */
  readonly step?: RebootStep | undefined;
}

interface Subject {
  node: NodeView;
  state: NodeState;
  desired: DesiredState;
}

const NOT_READY = 'the node is not Ready';
const NOT_BACK =
  'it has not come back from its reboot. If it hangs, reset the machine: its next boot has the old kernel arguments';
const NO_PLAN = 'waiting for its agent';

export function progressOf(node: NodeView, state: NodeState | undefined, desired: DesiredState, now: number): Progress {
  if (!state) return planning(node, NO_PLAN);
  const subject = { node, state, desired };
  const turn = openTurn(state);
  if (turn) return progressInTurn(turn, subject, now);
  if (desired.isOnlyKept) return { phase: 'Kept', message: 'its profiles were deleted, and their changes kept' };
  return setbackOf(subject) ?? progressByPlan(subject);
}

function planning(node: NodeView, message: string): Progress {
  return { phase: 'Planning', message: node.isReady ? message : NOT_READY };
}

function progressInTurn(turn: Turn, { node, state }: Subject, now: number): Progress {
  const { cost } = turn;
  if (!isApproved(state)) {
    return { phase: isDrainingTurn(turn) ? 'Draining' : 'Changing', message: turn.blockedBy ?? '', cost };
  }
  if (isOverdue(state, now)) {
    if (cost === 'reboot' && !node.isReady) return { phase: 'Failed', message: NOT_BACK, cost };
    const silence = 'its agent has not reported since the change began';
    return { phase: 'Failed', message: node.isReady ? silence : `${silence}, and ${NOT_READY}`, cost };
  }
  const step = rebootStepOf(node, state);
  if (step) return { phase: 'Changing', message: describeStep(step, turn), cost, step };
  if (state.status?.trial?.turn === turn.id) return { phase: 'Changing', message: 'verifying', cost };
  return { phase: 'Changing', message: state.status?.trouble ?? '', cost };
}

function progressByPlan({ node, state, desired }: Subject): Progress {
  const { plan, applied, trouble, bootID } = state.status ?? {};
  const { hash } = desired.configuration;
  const hasIt = applied?.hash === hash && resultOf(state)?.outcome !== 'stuck';
  // A node that is down cannot look again, and must not hold up a rollback to what it has.
  if (hasIt && !node.isReady && plan?.hash !== hash) return { phase: 'Updated', message: NOT_READY };
  if (plan?.hash !== hash || state.spec.desired.hash !== hash) return planning(node, trouble ?? NO_PLAN);
  const hasRebooted = bootID && node.bootID && bootID !== node.bootID;
  if (hasRebooted) return planning(node, trouble ?? 'not yet checked since its reboot');
  if (plan.refusal !== undefined) return { phase: 'Refused', message: plan.refusal };
  if (!plan.hasWork && !node.isReady) return { phase: 'Updated', message: NOT_READY };
  if (!plan.hasWork) {
    const remarks = [remarkOf(state), unverifiedOf(state)].filter(Boolean);
    return { phase: 'Updated', message: trouble ?? remarks.join(' ') };
  }

  const settings = settingsFor(desired, plan);
  const cost = costUnder(settings, plan.cost);
  if (!cost) return { phase: 'Refused', message: whyForbidden(settings, plan) };
  return { phase: 'Waiting', message: '', cost };
}

/** A turn that went wrong counts until the node should have something else, or someone asks for a retry. */
function setbackOf(subject: Subject): Progress | undefined {
  const { node, state, desired } = subject;
  const { turn } = state.spec;
  const result = resultOf(state);
  if (isFailure(result) && desired.governing.some(({ id }) => turn?.rollouts.includes(repairId(id)))) {
    return { phase: 'Failed', message: `the repair of its drift failed: ${result?.message ?? ''}`, cost: turn?.cost };
  }
  if (turn?.hash !== desired.configuration.hash) return undefined;
  if (desired.governing.some(({ id }) => !turn.rollouts.includes(id))) return undefined;
  if (turn.gaveUpAt) return blockedDrain(turn, subject);
  if (!isFailure(result) || wasRestoredByHand(subject)) return undefined;
  // A node that was down had no fair trial.
  if (turn.skips === 'down' && node.isReady) return undefined;
  return { phase: 'Failed', message: result?.message ?? '', cost: turn.cost };
}

/** Its turn failed, and yet it now has just what it should: somebody has run the rescue command, say. */
function wasRestoredByHand({ node, state, desired }: Subject): boolean {
  const { plan, applied } = state.status ?? {};
  const { hash, profiles } = desired.configuration;
  const isRight = plan?.hash === hash && !plan.hasWork && plan.refusal === undefined && applied?.hash === hash;
  // Where the undo failed too, files that are right do not show that the node works.
  return node.isReady && isRight && (profiles.length === 0 || resultOf(state)?.outcome !== 'stuck');
}

/** It ends when the node no longer needs the drain, or its profiles allow what they did not. */
function blockedDrain(turn: Turn, { state, desired }: Subject): Progress | undefined {
  const { governing, selecting } = desired;
  const { hash, cost, lacks, blockedBy = 'the drain could not begin' } = turn;
  const plan = state.status?.plan;
  const settings = plan ? settingsFor(desired, plan) : [];
  const needsNoDrain = plan?.hash === hash && (!plan.hasWork || !drainsFirst(costUnder(settings, plan.cost), settings));
  if (needsNoDrain) return undefined;
  if (!lacks) {
    return { phase: 'Blocked', message: `not drained within ${formatSpan(turn.drainTimeoutMs)}: ${blockedBy}`, cost };
  }
  const permits = permitsOf(governing, selecting);
  if (lacks.every((field) => permits[field] === true)) return undefined;
  return { phase: 'Blocked', message: blockedBy, cost };
}
