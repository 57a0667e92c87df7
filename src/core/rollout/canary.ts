// How many more nodes of a rollout may start while its canaries are changing or soaking.
import { formatSpan, parseTime } from '../values/time.ts';
import type { Blocker } from './blocker.ts';
import type { Slots } from './max-unavailable.ts';
import { namesOf, tookPart, type NodeRolloutStatus } from './node-status.ts';
import type { Rollout } from './rollouts.ts';
import { conditionOf } from './status-schema.ts';
import { isFailure, openTurn, resultOf, verifiedAt } from './turn-state.ts';

export interface CanarySlots extends Slots {
  /** The names of the canaries so far. */
  canaries: string[];
}

/** How long the first node waits for the other agents' plans, so that a surprise in one comes before any change. */
const PLANNING_MS = 60_000;

/** `undefined` once the canaries have passed, or if there are to be none. */
export function canarySlots(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  now: number,
): CanarySlots | undefined {
  const { canary, soakMs } = rollout.settings;
  const started = startedNodes(rollout, members, now);
  const slots = (available: number, reason: Blocker['reason'], message: string): CanarySlots => ({
    available,
    limit: { reason, message },
    canaries: started.map(({ node }) => node.metadata.name),
  });

  const isAnyonePlanning = members.some(({ phase, node }) => phase === 'Planning' && node.isReady);
  if (started.length === 0 && isAnyonePlanning && now < rollout.startedAt + PLANNING_MS) {
    return slots(0, 'AwaitingPlans', "waiting for the other agents' plans");
  }
  if (canary === 0 || started.length > canary) return undefined;

  const finished = started.filter(({ state }) => !openTurn(state) && !isFailure(resultOf(state)));
  const unhealthy = finished.filter((member) => !isHealthy(member));
  if (unhealthy.length > 0) {
    const message = `the canary ${namesOf(unhealthy)} is not Ready, is under pressure, or has lost the change`;
    return slots(0, 'CanaryUnwell', message);
  }
  if (finished.length < canary) return slots(canary - started.length, 'Canary', 'waiting for the canary');

  const soakStart = Math.max(...finished.map(({ node, state }) => Math.max(verifiedAt(state), node.readySince)));
  if (now < soakStart + soakMs) return slots(0, 'Soak', `the canary soaks for ${formatSpan(soakMs)}`);
  return undefined;
}

function startedNodes(rollout: Rollout, members: readonly NodeRolloutStatus[], now: number): NodeRolloutStatus[] {
  const since = workStartedAt(rollout, now);
  return members.filter((member) => {
    if (!tookPart(member, rollout)) return false;
    if (resultOf(member.state)?.outcome === 'dropped') return false;
    return parseTime(member.state?.spec.turn?.at) >= since;
  });
}

/** Once every node has had a revision, each new spell of work, such as drift, has a canary of its own. */
function workStartedAt({ isGood, profile }: Rollout, now: number): number {
  if (!isGood) return 0;
  const ready = conditionOf(profile.status, 'Ready');
  return ready?.status === 'False' ? parseTime(ready.lastTransitionTime) : now;
}

function isHealthy({ node, state, drift }: NodeRolloutStatus): boolean {
  if (!node.isReady) return false;
  if (drift.length > 0 || state?.status?.trouble !== undefined) return false;
  const changedAt = parseTime(state?.spec.approved?.at);
  return node.pressures.every(({ since }) => since < changedAt);
}
