// The nodes that a profile has changed, and that no longer work or cannot go back by themselves.
import type { NodeRolloutStatus } from './node-status.ts';
import type { Rollout } from '../rollouts.ts';
import { isApproved, openTurn, resultOf } from './turn-state.ts';

function wasChangedBy({ state }: NodeRolloutStatus, { name }: Rollout): boolean {
  if (state?.status?.applied?.profiles.some((each) => each.name === name)) return true;
  if (!state || !isApproved(state)) return false;
  const wasBegun = !['dropped', 'refused'].includes(resultOf(state)?.outcome ?? '');
  return wasBegun && state.spec.turn!.rollouts.some((id) => id.startsWith(`${name}/`));
}

/** A node may be NotReady for a moment while its kubelet restarts, and its trial judges that. */
export function downNodes(rollout: Rollout, members: readonly NodeRolloutStatus[]): NodeRolloutStatus[] {
  return members.filter((member) => {
    const isChanging = openTurn(member.state) !== undefined && member.phase !== 'Failed';
    return !member.node.isReady && !isChanging && wasChangedBy(member, rollout);
  });
}

/** It got what it has before this revision was stored, and nothing has touched it since. */
export function isUntouched({ state, desired }: NodeRolloutStatus, { series }: Rollout): boolean {
  if (state?.status?.applied?.hash !== desired.hash) return false;
  const { turn } = state.spec;
  if (!turn || !isApproved(state)) return true;
  return turn.hash === desired.hash && !turn.rollouts.some((id) => id.startsWith(series));
}

/** To be asked once a rollout has stopped, when a node that is still planning has no working agent. */
export function nodesToRescue(rollout: Rollout, members: readonly NodeRolloutStatus[]): NodeRolloutStatus[] {
  const isUndoing = rollout.isDeleting || rollout.isRollback;
  return members.filter((member) => {
    const { node, state, phase } = member;
    if (!wasChangedBy(member, rollout)) return false;
    if (!node.isReady) return true;
    if (phase === 'Failed') return isUndoing || openTurn(state) !== undefined || resultOf(state)?.outcome === 'stuck';
    const isRefusedByAgent = phase === 'Refused' && state?.status?.plan?.refusal !== undefined;
    return isUndoing && (phase === 'Planning' || isRefusedByAgent);
  });
}
