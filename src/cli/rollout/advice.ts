// What a person can do about a rollout that has stopped.
import type { Rollout } from '../../core/rollout/rollouts.ts';

export function pauseCommand(name: string, paused: boolean): string {
  return `kubectl patch nodeprofile ${name} --type merge -p '{"spec":{"rollout":{"paused":${paused}}}}'`;
}

/** `reason` is that of the profile's Progressing or Degraded condition. */
export function adviceFor(reason: string, { name, lastGood, isDeleting }: Rollout): string {
  const undo = lastGood ? `nodetailor rollback ${name}` : `nodetailor delete ${name}`;
  const advice: Record<string, string> = {
    Paused: `Resume it with: ${pauseCommand(name, false)}`,
    CostNotConfirmed: 'That node is unchanged. The rollout resumes by itself once the cost is allowed.',
    DrainBlocked: 'The node is unchanged and uncordoned. The rollout resumes by itself once the node can be drained.',
    NodesDown: 'The rollout resumes by itself once the node is Ready or deleted.',
    CanaryUnwell: `The rollout resumes by itself once the canary is healthy. To undo it: ${undo}`,
    KeepsDrifting: 'Find what else writes these settings on the node, or take them out of the profile.',
    AgentSilent: 'See: kubectl get pods,events -n nodetailor',
    OtherProfile: 'The rollout resumes by itself once that profile does.',
  };
  const specific = advice[reason];
  if (specific) return specific;
  if (isDeleting) return `Remove the cause, and try again with: nodetailor delete ${name}`;
  return `Apply a corrected profile, or the same one to try again. Or undo it with: ${undo}`;
}
