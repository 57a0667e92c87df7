// How many more nodes of a rollout may start while its canaries are changing or soaking.
import { formatSpan, formatTime, parseTime } from '../../values/time.ts';
import type { Blocker } from './blocker.ts';
import { canaryRecordOf, isListed } from './canary-record.ts';
import type { Slots } from './max-unavailable.ts';
import { namesOf, tookPart, type NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import type { CanaryRecord } from '../status/status-schema.ts';
import { isApproved, isFailure, openTurn, resultOf, verifiedAt } from '../turn/turn-state.ts';

export interface CanarySlots extends Slots {
  /** The names of the canaries so far. */
  canaries: string[];
}

/** How long the first node waits for the other agents' plans, so that a surprise in one comes before any change. */
const PLANNING_MS = 60_000;

interface CanaryProgress {
  /** `undefined` once the canaries have passed, or if there are to be none. */
  slots: CanarySlots | undefined;
  /** For the profile's status. */
  record: CanaryRecord | undefined;
}

export function canaryProgress(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  nodes: Fleet['nodes'],
  now: number,
): CanaryProgress {
  const stored = canaryRecordOf(rollout);
  // Once every node has had a revision, each new spell of work, such as drift, has a canary of its own.
  const since = rollout.isGood ? (stored?.since ?? formatTime(earliestOpenTurn(members, now))) : undefined;
  const started = startedNodes(rollout, members, parseTime(since));
  const slots = canarySlots(rollout, members, started, now);

  const hasWork = members.some(
    ({ phase, node, state }) => (phase === 'Waiting' && node.hold === undefined) || openTurn(state),
  );
  const awaitsGates = members.some(({ gates }) => gates?.stage === 'awaited');
  if (rollout.isGood && !hasWork && !awaitsGates) return { slots, record: undefined };
  if (stored?.passedAt) return { slots, record: stored };

  const hasPassed = !slots && started.some(({ state }) => resultOf(state)?.outcome === 'committed');
  const canaries = started.filter(hasBegun).slice(0, rollout.settings.canary);
  const isAwaited = members.some((each) => ['Planning', 'Waiting'].includes(each.phase) && !started.includes(each));
  const hasFailed = canaries.some(({ state }) => isFailure(resultOf(state)));
  const gone = (stored?.nodes ?? []).filter(({ name, uid }) => nodes.get(name)?.metadata.uid !== uid);
  const record = {
    rollout: rollout.id,
    ...(since && { since }),
    nodes: canaries.map(({ node: { metadata } }) => ({ name: metadata.name, uid: metadata.uid })),
    protected: canaries.length > 0 && isAwaited && !hasPassed && !hasFailed,
    lost: [...(stored?.lost ?? []), ...gone.map(({ name }) => name)],
    ...(hasPassed && { passedAt: formatTime(now) }),
  };
  return { slots, record };
}

function canarySlots(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  started: readonly NodeRolloutStatus[],
  now: number,
): CanarySlots | undefined {
  const { canary, soakMs } = rollout.settings;
  const stored = canaryRecordOf(rollout);
  const hasPassed = stored?.passedAt !== undefined;
  const slots = (available: number, reason: Blocker['reason'], message: string): CanarySlots => ({
    available,
    limit: { reason, message },
    canaries: started.map(({ node }) => node.metadata.name),
  });

  const isAnyonePlanning = members.some(({ phase, node }) => phase === 'Planning' && node.isReady);
  if (!hasPassed && started.length === 0 && isAnyonePlanning && now < rollout.startedAt + PLANNING_MS) {
    return slots(0, 'AwaitingPlans', "waiting for the other agents' plans");
  }
  if (canary === 0 || started.length > canary) return undefined;
  if (hasPassed && started.some(({ node }) => !isListed(stored, node))) return undefined;

  const finished = started.filter(hasFinished);
  const unhealthy = finished.filter((member) => !isHealthy(member));
  if (unhealthy.length > 0) {
    const message = `the canary ${namesOf(unhealthy)} is not Ready, is under pressure, or has lost the change`;
    return slots(0, 'CanaryUnwell', message);
  }
  if (hasPassed) return undefined;
  if (finished.length < canary) return slots(canary - started.length, 'Canary', 'waiting for the canary');

  const soakStart = Math.max(...finished.map(soakStartOf));
  if (now < soakStart + soakMs) return slots(0, 'Soak', `the canary soaks for ${formatSpan(soakMs)}`);
  const isUnread = finished.some(({ gates }) => gates?.stage === 'soaking' && gates.verdict.kind !== 'passed');
  if (isUnread) return slots(0, 'ReadingGates', "the controller has yet to read the canary's gates");
  return undefined;
}

function hasFinished({ state, gates }: NodeRolloutStatus): boolean {
  if (gates?.stage === 'awaited' || gates?.stage === 'failed') return false;
  return !openTurn(state) && !isFailure(resultOf(state));
}

function soakStartOf({ node, state }: NodeRolloutStatus): number {
  return Math.max(verifiedAt(state), node.readySince, parseTime(state?.spec.gates?.passedAt));
}

function startedNodes(rollout: Rollout, members: readonly NodeRolloutStatus[], since: number): NodeRolloutStatus[] {
  return members.filter((member) => {
    if (!tookPart(member, rollout)) return false;
    if (resultOf(member.state)?.outcome === 'dropped') return false;
    return parseTime(member.state?.spec.turn?.at) >= since;
  });
}

function earliestOpenTurn(members: readonly NodeRolloutStatus[], now: number): number {
  return members.reduce((earliest, { state }) => Math.min(earliest, parseTime(openTurn(state)?.at) || now), now);
}

/** Until then, its pods or its test pod may yet rule it out. */
function hasBegun({ state }: NodeRolloutStatus): boolean {
  return state !== undefined && (isApproved(state) || state.spec.turn?.clearedAt !== undefined);
}

function isHealthy({ node, state, drift }: NodeRolloutStatus): boolean {
  if (!node.isReady) return false;
  if (drift.length > 0 || state?.status?.trouble !== undefined) return false;
  const changedAt = parseTime(state?.spec.approved?.at);
  return node.pressures.every(({ since }) => since < changedAt);
}
