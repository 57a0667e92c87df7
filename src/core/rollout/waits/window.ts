// The rule that a node starts to change only inside the maintenance windows of all its profiles.
import { parseTime } from '../../values/time.ts';
import type { Blocker } from '../start/blocker.ts';
import type { DesiredState } from '../desired-state.ts';
import type { Turn } from '../node-state.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { rebootStepOf } from '../turn/reboot-progress.ts';
import type { Rollout } from '../rollouts.ts';
import { isApproved, isRepairTurn } from '../turn/turn-state.ts';
import { isRollingBack } from './rolling-back.ts';
import { windowStateOf, type WindowState } from './window-state.ts';

interface Subject {
  nodeStatus: NodeRolloutStatus;
  now: number;
}

type Change = Pick<DesiredState, 'isNew' | 'isJoining' | 'selecting' | 'governing'> & {
  node: NodeView;
  state: NodeState | undefined;
};

export function windowIsClosed({ nodeStatus, now }: Subject): Blocker | undefined {
  const window = windowOfChange(nodeStatus, nodeStatus.desired.hash, now);
  if (!window || window.isOpen) return undefined;
  const { changesAt, message } = window;
  return changesAt === undefined
    ? { reason: 'NoWindow', message }
    : { reason: 'OutsideWindow', message, until: changesAt };
}

/** The window that a change to the configuration `hash` has to start in, if any. */
export function windowOfChange(
  change: Change,
  hash: string,
  now: number,
  goesBack: (rollout: Rollout) => boolean = isRollingBack,
): WindowState | undefined {
  const { isJoining, governing, state } = change;
  if (isJoining || awaitsFirstChange(change)) return undefined;
  // To repair drift is no rollback, even while one is under way on other nodes.
  const isRepair = state?.status?.applied?.hash === hash && state.status.result?.outcome !== 'stuck';
  if (!isRepair && governing.length > 0 && governing.every(goesBack)) return undefined;
  return windowOfNode(change, now);
}

/** The first node of a pool has no tested revision to join with, but its startup taint has kept workloads off it. */
function awaitsFirstChange({ node, state, isNew, selecting }: Change): boolean {
  if (!isNew || state?.spec.hasWorkloads) return false;
  return selecting.some(
    ({ profile, settings }) =>
      node.createdAt > parseTime(profile.metadata.creationTimestamp) &&
      node.taints.some(({ key, effect }) => key === settings.startupTaint && effect !== 'PreferNoSchedule'),
  );
}

/** A restart disturbs the node whichever profile asks for it, so every profile's windows count. */
function windowOfNode({ selecting, governing }: Change, now: number): WindowState | undefined {
  return windowStateOf([...selecting, ...governing], now);
}

export function mayRepairNow({ nodeStatus, now }: Subject): boolean {
  return windowOfNode(nodeStatus, now)?.isOpen ?? true;
}

/** Whether an open turn has to wait for the next window, since it has disturbed nothing yet. */
export function hasMissedWindow(turn: Turn, { nodeStatus, now }: Subject): boolean {
  const { node, state } = nodeStatus;
  const window = isRepairTurn(turn) ? windowOfNode(nodeStatus, now) : windowOfChange(nodeStatus, turn.hash, now);
  if (!state || !window || window.isOpen) return false;
  if (!isApproved(state)) return !(turn.clearedAt && node.isCordoned);

  // kured knows nothing of our windows, so a request for a reboot must not outlast them.
  if (turn.reboot?.mode !== 'Signal' || (rebootStepOf(node, state) ?? 'signalled') !== 'signalled') return false;
  // A cordon may be the start of kured's drain. It may also be somebody else's, and stay for days.
  const mayBeDraining = node.isCordoned && now < (window.closedAt ?? 0) + turn.drainTimeoutMs;
  return !mayBeDraining;
}
