// One node on its own: what it should have, and how far it has got. The queue is another file's job.
import type { JsonObject } from '../values/json.ts';
import { formatSpan } from '../values/time.ts';
import { howToConsent, withholding } from './consent.ts';
import { permitsOf } from '../k8s/drain-rules.ts';
import { dedicationsOf, patchFor } from './node-patch.ts';
import type { Configuration, RevisionRef, Cost, Turn } from './node-state.ts';
import type { Fleet, NodeState, NodeView } from './objects.ts';
import { changedRollouts, type Rollout } from './rollouts.ts';
import { costUnder } from './settings.ts';
import { targetOf } from './desired-state.ts';
import { isApproved, isFailure, isOverdue, openTurn, remarkOf, resultOf } from './turn-state.ts';

export type Phase =
  'Updated' | 'Kept' | 'Planning' | 'Waiting' | 'Draining' | 'Changing' | 'Blocked' | 'Refused' | 'Failed';

export interface NodeRolloutStatus {
  node: NodeView;
  state: NodeState | undefined;
  target: Configuration;
  isNew: boolean;
  isJoining: boolean;
  /** The rollouts that are not finished until this node is. */
  awaiting: Rollout[];
  /** Those whose rules its pending change follows. */
  governing: Rollout[];
  selecting: Rollout[];
  phase: Phase;
  message: string;
  /** It waits because one of its profiles is paused, halted or invalid, or has not agreed to the cost. */
  isHeldBack?: boolean;
  /** It waits because its drift has come back after each repair. */
  keepsDrifting?: boolean;
  /** Of the pending change. */
  cost?: Cost | undefined;
  /** Its profiles consent to a drain. */
  mayDrain: boolean;
  /** Set if its pending change costs more than these profiles agreed to. */
  unconfirmed: { by: Rollout[]; message: string } | undefined;
  /** What has strayed from a configuration that it had committed. */
  drift: string[];
  patch: JsonObject | undefined;
  /** Nothing of ours is on it, or should be. */
  isReleased: boolean;
}

export interface DecisionContext {
  fleet: Fleet;
  rollouts: readonly Rollout[];
  now: number;
  configure(revisionRefs: readonly RevisionRef[]): Configuration;
}

type Progress = Pick<NodeRolloutStatus, 'phase' | 'message' | 'cost'>;
type Subject = Pick<NodeRolloutStatus, 'node' | 'target' | 'governing' | 'selecting'> & { state: NodeState };

export function nodeStatusOf(
  node: NodeView,
  state: NodeState | undefined,
  context: DecisionContext,
): NodeRolloutStatus {
  const { revisionRefs, selecting, isNew, isJoining } = targetOf(node, state, context.rollouts, context.now);
  const target = context.configure(revisionRefs);
  const applied = state?.status?.applied;
  const turn = openTurn(state);

  const changed = changedRollouts(context.rollouts, applied?.profiles ?? [], revisionRefs);
  const governing = changed.length > 0 ? changed : selecting;

  const hasOnlyThese = applied?.profiles.every(({ name }) => revisionRefs.some((each) => each.name === name)) ?? true;
  const isKept = !turn && hasOnlyThese && revisionRefs.length > 0 && revisionRefs.every(({ kept }) => kept);
  let progress: Progress = { phase: 'Planning', message: 'waiting for its agent' };
  if (isKept) progress = { phase: 'Kept', message: 'its profiles were deleted, and their changes kept' };
  else if (state) progress = progressOf({ node, state, target, governing, selecting }, context.now);
  if (progress.phase === 'Planning' && !node.isReady) progress.message = 'the node is not Ready';

  const wasNeverTouched = !state?.spec.turn && !applied?.profiles.length;
  const isReleased = revisionRefs.length === 0 && (wasNeverTouched || progress.phase === 'Updated');
  const isStuck = progress.phase === 'Failed' && resultOf(state)?.outcome === 'stuck';
  const appliedSpecs = (applied?.profiles ?? []).flatMap(
    ({ revision }) => context.fleet.revisions.get(revision)?.data.spec ?? [],
  );
  const patch = patchFor(node, {
    hasAgent: !isReleased && !isKept,
    isCordoned: needsCordon(node, state) || (isStuck && node.hasOurCordon),
    dedications: dedicationsOf(appliedSpecs),
    lifted: liftedTaints(selecting, applied),
  });
  if (isReleased) progress = { phase: 'Changing', message: remarkOf(state) ?? 'letting the node go' };
  else if (patch && progress.phase === 'Updated') progress = { phase: 'Changing', message: 'updating the Node' };

  const isFinishing = turn !== undefined || isReleased || patch !== undefined;
  const hasStake = (rollout: Rollout): boolean =>
    selecting.includes(rollout) ||
    changed.includes(rollout) ||
    state?.spec.desired.profiles.some(({ name, kept }) => name === rollout.name && !kept) === true ||
    (isFinishing && state?.spec.turn?.rollouts.some((id) => id.startsWith(`${rollout.name}/`)) === true);
  const plan = state?.status?.plan;
  const hasDrifted = !isKept && plan?.hasWork === true && plan.hash === applied?.hash;
  const drift = hasDrifted ? plan.summary : [];
  const awaiting = context.rollouts.filter(hasStake);
  const consent = consentFor({ node, state, governing, isNew }, progress);
  return {
    node,
    state,
    target,
    isNew,
    isJoining,
    awaiting,
    governing,
    selecting,
    ...progress,
    ...consent,
    drift,
    patch,
    isReleased,
  };
}

/** Not before the node's pods have been looked at, since one of them may rule the drain out. */
function needsCordon(node: NodeView, state: NodeState | undefined): boolean {
  const turn = openTurn(state);
  if (!state || turn?.cost !== 'drain') return false;
  return turn.clearedAt !== undefined || isApproved(state) || node.hasOurCordon;
}

function consentFor(
  { node, state, governing, isNew }: Pick<NodeRolloutStatus, 'node' | 'state' | 'governing' | 'isNew'>,
  { phase, cost }: Progress,
): Pick<NodeRolloutStatus, 'mayDrain' | 'unconfirmed'> {
  if (!cost || (phase !== 'Waiting' && phase !== 'Draining')) return { mayDrain: false, unconfirmed: undefined };
  const { name } = node.metadata;
  const by = withholding(governing, name, cost);
  const mayDrain = cost === 'drain' && governing.length > 0 && by.length === 0;
  // Nobody can be asked about these nodes, so they may take a drain that evicts nothing.
  const isUnattended = isNew || governing.every(({ isTemporary }) => isTemporary);
  const isAllowed =
    cost === 'drain' ? mayDrain || (isUnattended && !state?.spec.hasWorkloads) : isNew || by.length === 0;
  if (isAllowed) return { mayDrain, unconfirmed: undefined };
  const why = state?.status?.plan?.drainReasons.join('; ');
  const message = `${name} needs a ${cost} that nobody has confirmed${why ? `: ${why}` : ''}. ${howToConsent(by, cost)}.`;
  return { mayDrain, unconfirmed: { by, message } };
}

function progressOf(subject: Subject, now: number): Progress {
  const { node, state, target, governing } = subject;
  const turn = openTurn(state);
  if (turn && !isApproved(state)) {
    return { phase: turn.cost === 'drain' ? 'Draining' : 'Changing', message: turn.blockedBy ?? '', cost: turn.cost };
  }
  if (turn && isOverdue(state, now)) {
    const message = `its agent has not reported since the change began${node.isReady ? '' : ', and the node is not Ready'}`;
    return { phase: 'Failed', message, cost: turn.cost };
  }
  if (turn) {
    const message = state.status?.trial?.turn === turn.id ? 'verifying' : (state.status?.trouble ?? '');
    return { phase: 'Changing', message, cost: turn.cost };
  }

  const setback = setbackOf(subject);
  if (setback) return setback;
  const { plan, applied, trouble, bootID } = state.status ?? {};
  const hasIt = applied?.hash === target.hash && resultOf(state)?.outcome !== 'stuck';
  // A node that is down cannot look again, and must not hold up a rollback to what it has.
  if (hasIt && !node.isReady && plan?.hash !== target.hash) {
    return { phase: 'Updated', message: 'the node is not Ready' };
  }
  if (plan?.hash !== target.hash || state.spec.desired.hash !== target.hash) {
    return { phase: 'Planning', message: trouble ?? 'waiting for its agent' };
  }
  if (bootID && node.bootID && bootID !== node.bootID) {
    return { phase: 'Planning', message: trouble ?? 'not yet checked since its reboot' };
  }
  if (plan.refusal !== undefined) return { phase: 'Refused', message: plan.refusal };
  if (!plan.hasWork) {
    return { phase: 'Updated', message: node.isReady ? (trouble ?? remarkOf(state) ?? '') : 'the node is not Ready' };
  }

  const cost = costUnder(
    governing.map(({ settings }) => settings),
    plan.cost,
  );
  if (cost) return { phase: 'Waiting', message: '', cost };
  return {
    phase: 'Refused',
    message: `It needs a drain, and rollout.drain is Never: ${plan.drainReasons.join('; ')}.`,
  };
}

/** A turn that went wrong counts until the node's target changes, or someone asks for a retry. */
function setbackOf(subject: Subject): Progress | undefined {
  const { node, state, target, governing } = subject;
  const { turn } = state.spec;
  if (turn?.hash !== target.hash || !governing.every(({ id }) => turn.rollouts.includes(id))) return undefined;
  if (turn.gaveUpAt) return blockageOf(turn, subject);
  const result = resultOf(state);
  // A node that was down had no fair trial.
  if (!isFailure(result) || (turn.skips === 'down' && node.isReady)) return undefined;
  return { phase: 'Failed', message: result?.message ?? '', cost: turn.cost };
}

/** It ends when the node no longer needs the drain, or its profiles allow what they did not. */
function blockageOf(turn: Turn, { state, governing, selecting }: Subject): Progress | undefined {
  const { hash, cost, lacks, blockedBy = 'the drain could not begin' } = turn;
  const plan = state.status?.plan;
  const settings = governing.map((mover) => mover.settings);
  if (plan?.hash === hash && (!plan.hasWork || costUnder(settings, plan.cost) !== 'drain')) return undefined;
  if (!lacks) {
    return { phase: 'Blocked', message: `not drained within ${formatSpan(turn.drainTimeoutMs)}: ${blockedBy}`, cost };
  }
  const permits = permitsOf(governing, selecting);
  return lacks.every((field) => permits[field] === true) ? undefined : { phase: 'Blocked', message: blockedBy, cost };
}

/** A taint goes once the node has every profile that names it. */
function liftedTaints(selecting: readonly Rollout[], applied: Configuration | undefined): string[] {
  const isApplied = (rollout: Rollout): boolean => applied?.profiles.some(({ name }) => name === rollout.name) ?? false;
  const keys = selecting.flatMap(({ settings }) => settings.startupTaint ?? []);
  return keys.filter((key) => selecting.filter(({ settings }) => settings.startupTaint === key).every(isApplied));
}
