// Turns that bring a drifted node back to the last good revisions, while it cannot go on to newer ones.
import type { Action } from '../actions.ts';
import { driftPlanOf } from '../status/agent-plan.ts';
import type { Blocker } from '../start/blocker.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { MAX_BACKOFF_MS, newTurn } from '../start/new-turn.ts';
import type { NodeRolloutStatus } from './node-status.ts';
import { withTurn } from '../start/queue.ts';
import { controlPlaneIsBusy, type ControlPlaneNode } from '../start/reboot-rules.ts';
import { costUnder } from '../settings.ts';
import { repairIsTooSoon } from '../start/start-rules.ts';
import { withTestPod } from '../start/test-pod-rules.ts';
import { parseTime } from '../../values/time.ts';
import { isRepairTurn, openTurn, repairId, resultOf } from './turn-state.ts';
import { gateIsShut } from '../waits/gate.ts';
import { changingZones, zoneIsNotOpen } from '../waits/zones.ts';
import { mayRepairNow } from '../waits/window.ts';

/** Waits that are about the newer revision, and last until somebody acts. */
const LASTING_WAITS: readonly Blocker['reason'][] = [
  'Invalid',
  'Halted',
  'CostNotConfirmed',
  'CanaryUnwell',
  'NoTestPod',
];
/** An invalid profile may leave no time to verify in. */
const LEAST_TIME_TO_VERIFY_MS = 10_000;

/** They have no canary, so each profile has one at a time, and none after one has failed. */
export function giveRepairTurns(
  nodeStatuses: readonly NodeRolloutStatus[],
  allBudgets: readonly RolloutBudget[],
  controlPlane: readonly ControlPlaneNode[],
  now: number,
): Action[] {
  const drifted = nodeStatuses.filter(
    (each) => each.drift.length > 0 && cannotGoOn(each) && !controlPlaneIsBusy({ nodeStatus: each, controlPlane }),
  );
  if (drifted.length === 0) return [];
  const free = new Set(allBudgets.filter(allowsRepair));
  const zones = changingZones(allBudgets, now);
  return drifted.flatMap((nodeStatus) => {
    if (zoneIsNotOpen({ nodeStatus, zones })) return [];
    const budgets = allBudgets.filter(({ rollout }) => nodeStatus.awaiting.includes(rollout));
    const action = budgets.every((budget) => free.has(budget)) ? repairOf(nodeStatus, budgets, now) : undefined;
    if (!action) return [];
    for (const budget of budgets) free.delete(budget);
    return [action];
  });
}

function cannotGoOn({ node, state, desired, phase, blocker }: NodeRolloutStatus): boolean {
  if (!node.isReady || openTurn(state) || state?.spec.desired.hash !== desired.hash) return false;
  if (resultOf(state)?.outcome === 'stuck') return false;
  if (node.hold !== undefined || state.spec.awaitedPods !== undefined) return false;
  if (blocker) return LASTING_WAITS.includes(blocker.reason);
  return state.status?.applied?.hash !== desired.hash && ['Refused', 'Blocked', 'Failed'].includes(phase);
}

function allowsRepair({ rollout, members, halt, slotsWithinMaxUnavailable }: RolloutBudget): boolean {
  if (rollout.settings.paused || rollout.isDeleting || slotsWithinMaxUnavailable < 1) return false;
  if (members.some(({ gates }) => gates?.stage === 'repaired')) return false;
  // A halt of a good revision comes from a repair. Any other has to be on record before its node gets another turn.
  if (halt && (rollout.isGood || rollout.profile.status?.halt?.rollout !== rollout.id)) return false;
  return !members.some(({ state, phase }) => isRepairTurn(state?.spec.turn) && (openTurn(state) ?? phase === 'Failed'));
}

function repairOf(nodeStatus: NodeRolloutStatus, budgets: readonly RolloutBudget[], now: number): Action | undefined {
  const { state, awaiting } = nodeStatus;
  const [plan, applied] = [driftPlanOf(state), state?.status?.applied];
  if (!state || !plan || !applied || plan.refusal !== undefined) return undefined;
  if (!mayRepairNow({ nodeStatus, now })) return undefined;
  const isLastGood = applied.profiles.every(
    ({ name, content, kept }) =>
      kept ?? awaiting.some((each) => each.name === name && each.lastGood?.content === content),
  );
  const settings = awaiting.map((rollout) => rollout.settings);
  const cost = costUnder(settings, plan.cost);
  // Such a turn has no canary, and no reboot is made without one.
  if (cost === 'reboot') return undefined;
  // A confirmed plan was about the newer revision.
  if (!isLastGood || !cost || (cost === 'drain' && !settings.every((each) => each.consentsToDrain))) return undefined;

  const last = state.spec.turn;
  if (isRepairTurn(last) && last?.gaveUpAt && now < parseTime(last.gaveUpAt) + MAX_BACKOFF_MS) return undefined;
  const goingBack = { ...nodeStatus, desired: applied, state: { ...state, status: { ...state.status, plan } } };
  if (gateIsShut({ nodeStatus, budgets: [], now })) return undefined;
  if (repairIsTooSoon({ nodeStatus: goingBack, now })) return undefined;

  const turn = withTestPod(newTurn(goingBack, cost, now), { nodeStatus: goingBack, budgets });
  const verifyTimeoutMs = Math.max(turn.verifyTimeoutMs, turn.stableForMs + LEAST_TIME_TO_VERIFY_MS);
  const spec = withTurn(state.spec, { ...turn, verifyTimeoutMs, rollouts: turn.rollouts.map(repairId) });
  return { kind: 'write-spec', state, spec };
}
