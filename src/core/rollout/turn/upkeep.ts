// The next steps for one node apart from giving it a turn: its Node, its NodeState, and the turn that it has.
import { redactConfig } from '../../change/kubelet/secrets.ts';
import { sameJson } from '../../values/json.ts';
import { formatTime, parseTime } from '../../values/time.ts';
import type { Action } from '../actions.ts';
import { isStop } from '../start/blocker.ts';
import { budgetsGoverning, type RolloutBudget } from '../start/budget.ts';
import { withoutTurn } from './drain-step.ts';
import { NO_TURN } from './outside-turn.ts';
import { permitsOf } from './losses.ts';
import type { StateSpec, Turn, TurnReboot } from '../node-state.ts';
import type { NodeRolloutStatus } from './node-status.ts';
import type { NodeState } from '../objects.ts';
import { isOnTrialBoot, rebootStepOf } from './reboot-progress.ts';
import { controlPlaneIsDown, type ControlPlaneNode } from '../start/reboot-rules.ts';
import { stopBlocker } from '../start/start-rules.ts';
import { awaitsFirstTest } from './test-pod-outcome.ts';
import { isRetestDue } from '../start/test-pod-rules.ts';
import { isApproved, isRepairTurn, openTurn } from './turn-state.ts';
import { waitInTurn, waitOutsideTurn } from '../waits/pods.ts';
import { hasMissedWindow } from '../waits/window.ts';

interface Subject {
  nodeStatus: NodeRolloutStatus;
  state: NodeState;
  budgets: readonly RolloutBudget[];
  controlPlane: readonly ControlPlaneNode[];
  now: number;
}

export function upkeep(
  nodeStatus: NodeRolloutStatus,
  budgets: readonly RolloutBudget[],
  controlPlane: readonly ControlPlaneNode[],
  now: number,
): Action[] {
  const { node, state, patch, isReleased } = nodeStatus;
  const onNode: Action[] = patch ? [{ kind: 'patch-node', node, patch }] : [];
  // The NodeState goes last, since it is the record of what the Node still carries.
  if (isReleased) return state && !patch ? [{ kind: 'delete-state', state }] : onNode;
  if (!state) return [{ kind: 'create-state', node, spec: { desired: desiredAt(nodeStatus, now) } }, ...onNode];
  const step = nextStep({ nodeStatus, state, budgets, controlPlane, now });
  // The patch was worked out for the turn, and would cordon a node that is just losing it.
  if (step?.kind === 'write-spec' && state.spec.turn && !step.spec.turn) return [step];
  return step ? [...onNode, step] : onNode;
}

function nextStep(subject: Subject): Action | undefined {
  const { nodeStatus, state, now } = subject;
  const { spec } = state;
  const turn = openTurn(state);
  const trial = state.status?.trial;
  const isUnanswered = trial !== undefined && spec.confirmed?.trial !== trial.id;
  if (isUnanswered && trial.turn === NO_TURN) return { kind: 'verify', state };
  if (turn && !isApproved(state)) return stepBeforeApproval(turn, subject);
  if (spec.desired.hash !== nodeStatus.desired.hash) {
    const { awaitedPods: _ofEarlierChange, ...rest } = spec;
    return write(state, { ...rest, desired: desiredAt(nodeStatus, now) });
  }
  const reboot = turn && nextRebootTerms(turn, subject);
  if (turn && reboot) return write(state, { ...spec, turn: { ...turn, reboot } });
  if (isUnanswered && trial.turn === turn?.id) return { kind: 'verify', state };
  // A node that is getting a turn loses `confirmed` with that write.
  const getsTurn = nodeStatus.phase === 'Waiting' && !nodeStatus.blocker;
  if (!getsTurn && nodeStatus.gates?.spec) return write(state, nodeStatus.gates.spec);
  const cleanUp = getsTurn ? undefined : withoutCopiedSecret(state);
  if (cleanUp) return cleanUp;
  if (isRetestDue(nodeStatus, now)) return { kind: 'retest', state };
  if (spec.awaitedPods !== undefined && !getsTurn) {
    return { kind: 'recheck-pods', state, wait: waitOutsideTurn(nodeStatus) };
  }
  if (waitsForPods(nodeStatus)) {
    return {
      kind: 'await-pods',
      state,
      permits: permitsOf(nodeStatus.governing, nodeStatus.selecting),
      onlyFor: nodeStatus.drainsFor,
    };
  }
  return undefined;
}

function stepBeforeApproval(turn: Turn, subject: Subject): Action | undefined {
  const { nodeStatus, state, now } = subject;
  const { node, governing, selecting, mayDrain } = nodeStatus;
  if (mustTakeBack(turn, subject)) {
    return write(state, { ...withoutTurn(state.spec), desired: desiredAt(nodeStatus, now) });
  }
  if (!awaitsFirstTest(turn) && now > parseTime(turn.clearedAt ?? turn.at) + turn.drainTimeoutMs) {
    return write(state, { ...state.spec, turn: { ...turn, gaveUpAt: formatTime(now) } });
  }
  if (isPreparingBoot(turn, subject)) return undefined;
  // The cordon comes before any eviction.
  if (turn.clearedAt && !node.isCordoned) return undefined;
  const mayEvict = mayDrain && turn.skips !== 'joining';
  const terms = {
    mayEvict,
    permits: permitsOf(governing, selecting),
    isCordoned: node.isCordoned,
    wait: waitInTurn(nodeStatus, turn),
    onlyFor: nodeStatus.drainsFor,
  };
  return { kind: 'drain', state, terms };
}

/** That can take a minute, for which the node need not be cordoned. An agent that takes longer goes on after the drain. */
function isPreparingBoot(turn: Turn, { state, now }: Subject): boolean {
  if (turn.reboot?.mode !== 'Auto' || turn.clearedAt || !state.status?.plan?.needsPreparing) return false;
  return now < parseTime(turn.at) + turn.drainTimeoutMs / 2;
}

/** The terms of an approved turn, if they have to change. A signalled reboot may be days away. */
function nextRebootTerms(turn: Turn, subject: Subject): TurnReboot | undefined {
  if (!turn.reboot) return undefined;
  if (turn.reboot.mode === 'Auto') {
    // The agent reports its step first and reads this afterwards, so it reboots only if it has not been told to stop.
    const hasBegun = subject.state.status?.reboot?.turn === turn.id;
    const isStopped = !hasBegun && !turn.reboot.withdrawn && mustTakeBack(turn, subject);
    return isStopped ? { ...turn.reboot, withdrawn: true } : undefined;
  }
  const { seenAt, ...terms } = turn.reboot;
  const step = rebootStepOf(subject.nodeStatus.node, subject.state);
  const isMoving = step ? step !== 'signalled' : subject.state.status?.interrupted?.turn === turn.id;
  if (isMoving && !seenAt) return { ...terms, seenAt: formatTime(subject.now) };
  // It was only NotReady for a while, or has prepared its boot anew.
  if (step === 'signalled' && seenAt) return terms;
  if (isOnTrialBoot(subject.nodeStatus.node, subject.state)) return undefined;
  if (terms.withdrawn || !mustTakeBack(turn, subject)) return undefined;
  return { ...turn.reboot, withdrawn: true };
}

/** Also if the turn belongs to an earlier attempt, since its fallback would not halt the present one. */
function hasLostItsReboot({ reboot, rollouts }: Turn, { nodeStatus, controlPlane }: Subject): boolean {
  const { rebootTerms, governing } = nodeStatus;
  if (rebootTerms?.mode !== reboot?.mode || rebootTerms?.timeoutMs !== reboot?.timeoutMs) return true;
  if (governing.some(({ id }) => !rollouts.includes(id))) return true;
  return controlPlaneIsDown({ nodeStatus, controlPlane }) !== undefined;
}

function mustTakeBack(turn: Turn, subject: Subject): boolean {
  const { nodeStatus, budgets } = subject;
  const { node, desired, governing } = nodeStatus;
  if (turn.hash !== desired.hash && !isRepairTurn(turn)) return true;
  if (turn.cost === 'reboot' && hasLostItsReboot(turn, subject)) return true;
  if (hasMissedWindow(turn, subject)) return true;
  if (nodeStatus.drainsFor && turn.cost !== 'drain') return true;
  // A node that has come back has to queue like the others, before it loses a pod.
  if (turn.skips === 'down' && node.isReady) return true;
  if (turn.cost === 'drain' && governing.some(({ settings }) => settings.drain === 'Never')) return true;
  return stopBlocker({ nodeStatus, budgets: budgetsGoverning(nodeStatus, budgets) }) !== undefined;
}

/** Its pods keep it out of the queue, so the controller looks now and then whether they have gone. */
function waitsForPods({ phase, blocker, unconfirmed, state }: NodeRolloutStatus): boolean {
  if (phase === 'Blocked') return true;
  return isStop(blocker) && unconfirmed !== undefined && state?.spec.hasWorkloads === true;
}

/** Version 0.1.0 copied a login from /configz into the NodeState. `confirmed.at` stays, since the soak counts from it. */
function withoutCopiedSecret(state: NodeState): Action | undefined {
  const { confirmed } = state.spec;
  if (openTurn(state) || !confirmed?.config) return undefined;
  if (sameJson(confirmed.config, redactConfig(confirmed.config))) return undefined;
  return write(state, { ...state.spec, confirmed: { trial: confirmed.trial, at: confirmed.at } });
}

function desiredAt({ desired }: NodeRolloutStatus, now: number): StateSpec['desired'] {
  return { ...desired, at: formatTime(now) };
}

function write(state: NodeState, spec: StateSpec): Action {
  return { kind: 'write-spec', state, spec };
}
