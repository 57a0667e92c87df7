// How many more nodes of a rollout may start within its `maxUnavailable`.
import type { Blocker } from './blocker.ts';
import { awaitsNetwork } from './new-turn.ts';
import { namesOf, type NodeRolloutStatus } from '../turn/node-status.ts';
import { isInRebootTurn } from '../turn/reboot-progress.ts';
import type { Rollout } from '../rollouts.ts';
import { maxUnavailableOf } from '../settings.ts';
import { isOverdue, openTurn } from '../turn/turn-state.ts';

export interface Slots {
  available: number;
  /** Why there are no more than that. */
  limit: Blocker;
}

export function maxUnavailableSlots(rollout: Rollout, members: readonly NodeRolloutStatus[], now: number): Slots {
  const counted = members.filter((member) => !member.isJoining && !awaitsNetwork(member));
  const changing = counted.filter((member) => isChanging(member, now));
  const down = counted.filter(
    (member) => isDown(member, now) && !isChanging(member, now) && !isExcused(member, rollout),
  );
  const allowed = maxUnavailableOf(rollout.settings, counted.length);
  const available = allowed - changing.length - down.length;
  if (down.length < allowed) return { available, limit: { reason: 'Budget', message: 'waiting for its turn' } };
  const message = `maxUnavailable allows ${allowed}, and that many are not Ready: ${namesOf(down)}`;
  return { available, limit: { reason: 'NodesDown', message } };
}

export function isChanging({ node, state, desired, patch, gates }: NodeRolloutStatus, now: number): boolean {
  if (gates?.stage === 'awaited') return true;
  const turn = openTurn(state);
  if (!turn) return node.hasOurCordon && patch !== undefined;
  if (isOverdue(state, now)) return false;
  if (node.isReady || isInRebootTurn(state)) return true;
  // An agent drops a turn that is out of date, so a node that is down will not begin it.
  return turn.hash === desired.hash && !turn.skips;
}

function isDown({ node, state, desired }: NodeRolloutStatus, now: number): boolean {
  if (!node.isReady) return true;
  return openTurn(state)?.hash === desired.hash && isOverdue(state, now);
}

/** A rollback, deletion or correction does not wait for a node that is down unless it has changed that node. */
function isExcused({ state }: NodeRolloutStatus, rollout: Rollout): boolean {
  if (!rollout.isRepair) return false;
  const turn = state?.spec.turn;
  if (!turn || turn.skips) return true;
  return !turn.rollouts.some((id) => id.startsWith(rollout.series));
}
