// The rules that stop a whole rollout, whatever its budget. The first that applies gives the reason.
import { fewOf } from '../../values/wording.ts';
import { firstBlocker, type Blocker, type Rule } from './blocker.ts';
import { describeNode, tookPart, type NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet } from '../objects.ts';
import { pauseReasonOf } from '../pausing.ts';
import { withReason } from '../reason-text.ts';
import type { Rollout } from '../rollouts.ts';
import type { CanaryRecord, Halt } from '../status/status-schema.ts';
import { openTurn } from '../turn/turn-state.ts';

export interface StopInput {
  rollout: Rollout;
  members: readonly NodeRolloutStatus[];
  halt: Halt | undefined;
}

const STOP_RULES: readonly Rule<StopInput>[] = [
  specIsInvalid,
  revisionIsNotStored,
  nodeHasFailed,
  agentIsSilent,
  nodeRefusesWhatItTook,
  rolloutIsPaused,
  costIsNotConfirmed,
];

export function stopOf(input: StopInput): Blocker | undefined {
  return firstBlocker(STOP_RULES, input);
}

/** A failure that the profile's status has to remember, since its node may be deleted. */
export function haltOf(
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  { nodes }: Fleet,
  canary: CanaryRecord | undefined,
): Halt | undefined {
  const remembered = rollout.profile.status?.halt;
  if (remembered?.rollout === rollout.id && !isRescued(remembered, rollout, members, nodes)) return remembered;
  const failed = failedIn(rollout, members).find(({ state }) => !openTurn(state));
  if (failed) return { rollout: rollout.id, message: describeNode(failed), node: failed.node.metadata.name };

  // One loss may be chance. More suggest that the change gets its nodes replaced.
  if (!canary || rollout.isGood || canary.lost.length <= rollout.settings.canary) return undefined;
  return { rollout: rollout.id, message: `the canaries ${fewOf(canary.lost)} were deleted before they had passed` };
}

/** A deletion goes on once somebody has restored the failed node by hand. */
function isRescued(
  { node }: Halt,
  rollout: Rollout,
  members: readonly NodeRolloutStatus[],
  nodes: Fleet['nodes'],
): boolean {
  if (!rollout.isDeleting || node === undefined || !nodes.has(node)) return false;
  return !members.some((member) => member.node.metadata.name === node && member.phase === 'Failed');
}

function failedIn(rollout: Rollout, members: readonly NodeRolloutStatus[]): NodeRolloutStatus[] {
  const isItsDoing = (member: NodeRolloutStatus): boolean =>
    member.gates?.halts?.includes(rollout.id) ?? tookPart(member, rollout);
  return members.filter((member) => member.phase === 'Failed' && isItsDoing(member));
}

function specIsInvalid({ rollout: { faults } }: StopInput): Blocker | undefined {
  if (faults.length === 0) return undefined;
  const sentences = faults.map(({ path, message, fix }) => `${path}: ${message} ${fix}`);
  return { reason: 'Invalid', message: sentences.join('\n') };
}

function revisionIsNotStored({ rollout }: StopInput): Blocker | undefined {
  if (!rollout.needsRevision) return undefined;
  return { reason: 'Planning', message: 'the controller has yet to store the revision' };
}

function nodeHasFailed({ halt }: StopInput): Blocker | undefined {
  if (halt === undefined) return undefined;
  return { reason: 'Halted', message: halt.message };
}

/** This halt lifts itself if the agent comes back with good news, or the node is deleted. */
function agentIsSilent({ rollout, members }: StopInput): Blocker | undefined {
  const silent = failedIn(rollout, members).find(({ state }) => openTurn(state));
  return silent && { reason: 'Halted', message: describeNode(silent) };
}

/** A node committed the change and now refuses it: its host has had to set it aside, say. */
function nodeRefusesWhatItTook({ rollout, members }: StopInput): Blocker | undefined {
  if (rollout.isGood) return undefined;
  const refusing = members.find((member) => {
    const hasTheChange = member.state?.status?.applied?.hash === member.desired.hash;
    return member.phase === 'Refused' && hasTheChange && tookPart(member, rollout);
  });
  return refusing && { reason: 'Halted', message: describeNode(refusing) };
}

function rolloutIsPaused({ rollout }: StopInput): Blocker | undefined {
  if (!rollout.settings.paused) return undefined;
  return { reason: 'Paused', message: withReason('the rollout is paused', pauseReasonOf(rollout.profile)) };
}

/** A surprise puts a new revision in doubt everywhere. A way back, or a repair, goes on where it may. */
function costIsNotConfirmed({ rollout, members }: StopInput): Blocker | undefined {
  if (rollout.isProven) return undefined;
  const costlier = members.find(({ unconfirmed, isNew }) => !isNew && unconfirmed?.by.includes(rollout));
  return costlier?.unconfirmed && { reason: 'CostNotConfirmed', message: costlier.unconfirmed.message };
}
