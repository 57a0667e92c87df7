// What a profile's status remembers of its canaries, and what follows from that for other nodes.
import type { RevisionRef } from '../node-state.ts';
import type { NodeView } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import { conditionOf, type CanaryRecord } from '../status/status-schema.ts';

/** The reasons for being Degraded that put a revision in doubt although its canary has passed. */
const DOUBTS = ['Invalid', 'Halted', 'Failed', 'CanaryUnwell', 'NodesDown'];

/** Once every node has had a revision, only the record of its present repairs counts. */
export function canaryRecordOf({ id, isGood, profile }: Rollout): CanaryRecord | undefined {
  const record = profile.status?.canary;
  return record?.rollout === id && isGood === (record.since !== undefined) ? record : undefined;
}

export function isListed(record: CanaryRecord | undefined, node: NodeView): boolean {
  return record?.nodes.some(({ uid }) => uid === node.metadata.uid) ?? false;
}

export function isProtectedCanary(node: NodeView, rollouts: readonly Rollout[]): boolean {
  return rollouts.some((rollout) => {
    const record = canaryRecordOf(rollout);
    return record?.protected === true && isListed(record, node);
  });
}

/** What a joining node is offered first. Otherwise each node that an autoscaler adds would need a turn of its own. */
export function newestTested(rollout: Rollout): RevisionRef | undefined {
  const { current, lastGood, settings, needsRevision, faults, profile } = rollout;
  const isInDoubt = DOUBTS.includes(conditionOf(profile.status, 'Degraded')?.reason ?? '');
  const isMoving = !isInDoubt && !settings.paused && !needsRevision && faults.length === 0;
  return isMoving && canaryRecordOf(rollout)?.passedAt !== undefined ? current : lastGood;
}
