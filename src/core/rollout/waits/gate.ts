// A node starts to change only while its profiles' gates pass, for it and for the nodes that have just changed.
import type { Blocker } from '../start/blocker.ts';
import { isFault, isGating, isWayBack, verdictOn } from '../gates/verdict.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import { resultOf } from '../turn/turn-state.ts';

interface GateInput {
  nodeStatus: NodeRolloutStatus;
  budgets: readonly { failingGate: Blocker | undefined }[];
  now: number;
}

/** Whether the node's pending change has to pass gates, before and after. */
export function isGated({ node, state, isJoining, governing, awaiting }: NodeRolloutStatus): boolean {
  if (isJoining || !awaiting.some(isGating) || governing.every(isWayBack)) return false;
  // A new node may get its network only once it has the profile, and can pass no gate until then.
  return !node.lacksNetwork || state?.status?.applied !== undefined;
}

export function gateIsShut({ nodeStatus, budgets, now }: GateInput): Blocker | undefined {
  if (!isGated(nodeStatus)) return undefined;
  const verdict = verdictOn(nodeStatus.node, nodeStatus.awaiting, now);
  if (verdict.kind === 'failing' && verdict.at > 0 && mayBeTheCause(nodeStatus)) return undefined;
  if (isFault(verdict)) return { reason: 'GateFailing', message: verdict.message };
  const changed = mayBeTheCause(nodeStatus) ? undefined : budgets.find(({ failingGate }) => failingGate)?.failingGate;
  return changed ?? (verdict.kind === 'unread' ? { reason: 'ReadingGates', message: verdict.message } : undefined);
}

/** An earlier change may have harmed the node, so the gates could fail until it gets the correction. */
function mayBeTheCause({ gates, state }: NodeRolloutStatus): boolean {
  if (gates?.stage === 'superseded') return true;
  return resultOf(state)?.outcome === 'stuck';
}

/** A gate that fails on a changed node is bad news for every node that is to get the same. */
export function failingGateOf(members: readonly NodeRolloutStatus[]): Blocker | undefined {
  for (const { node, gates } of members) {
    if (gates?.stage !== 'awaited' && gates?.stage !== 'failed') continue;
    if (!isFault(gates.verdict)) continue;
    return { reason: 'GateFailing', message: `${node.metadata.name} has changed, and ${gates.verdict.message}` };
  }
  return undefined;
}
