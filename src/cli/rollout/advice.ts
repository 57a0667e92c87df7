// What a person can do about a rollout that has stopped.
import { RESCUE_COMMAND } from '../../core/change/host-state.ts';
import { hasReferences } from '../../core/profile/references.ts';
import { nodesToRescue } from '../../core/rollout/turn/broken-nodes.ts';
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { namesOf } from '../../core/rollout/turn/node-status.ts';
import type { Fleet } from '../../core/rollout/objects.ts';
import { HELD_VALUES } from '../../core/rollout/status/profile-status.ts';
import type { Rollout } from '../../core/rollout/rollouts.ts';
import { longWaitOf } from '../../core/rollout/waits/long-waits.ts';

export function pauseCommand(name: string, paused: boolean): string {
  return `nodetailor ${paused ? 'pause' : 'resume'} ${name}`;
}

function undoCommand({ name, lastGood, isGood, profile }: Rollout): string {
  const hasEarlier = isGood ? (profile.status?.goodRevisions?.length ?? 0) > 1 : lastGood !== undefined;
  return `nodetailor ${hasEarlier ? 'rollback' : 'delete'} ${name}`;
}

/** One line a step. `reason` is that of the profile's Progressing or Degraded condition. */
export function adviceFor(reason: string, budget: RolloutBudget): string[] {
  return [nextStep(reason, budget.rollout), ...rescueAdvice(budget)];
}

/** Empty unless a node that the profile has changed is beyond its agent's help. */
export function rescueAdvice({ rollout, members, halt }: RolloutBudget): string[] {
  const broken = nodesToRescue(rollout, members);
  if (broken.length === 0) return [];
  const { name, isDeleting, isRollback } = rollout;
  const rescue = `To put ${namesOf(broken)} back as found, with no agent, run there as root: ${RESCUE_COMMAND}`;
  if (isDeleting) return [rescue, 'The deletion then finishes by itself.'];
  if (!isRollback) return [rescue, `First run "${undoCommand(rollout)}", or the agent will make the change again.`];
  return [rescue, halt ? `Then try again with: nodetailor rollback ${name}` : 'The rollback then finishes by itself.'];
}

/** Nothing in the cluster can reach these machines, so the person has to. */
export function returnedNodeWarnings({ rollout, departed }: RolloutBudget, only?: string): string[] {
  return departed
    .filter(({ name, returned }) => returned && (only === undefined || name === only))
    .map(
      ({ name }) =>
        `${name} was deleted and has registered again. It still has the changes of ${rollout.name}, which no longer ` +
        `selects it. Label it again, or undo them there with: ${RESCUE_COMMAND}`,
    );
}

export function valueWarnings(budgets: readonly RolloutBudget[], { sources }: Fleet): string[] {
  const rollouts = budgets.map(({ rollout }) => rollout);
  const held = rollouts.filter(({ holdsValues }) => holdsValues).map(({ name }) => `for ${name}, ${HELD_VALUES}.`);
  if (sources || !rollouts.some(({ profile }) => hasReferences(profile.spec ?? {}))) return held;
  return [
    ...held,
    'you may not list the Secrets and ConfigMaps in nodetailor, so they count as the controller last saw them.',
  ];
}

function nextStep(reason: string, rollout: Rollout): string {
  const { name, isDeleting } = rollout;
  const undo = undoCommand(rollout);
  const advice: Record<string, string> = {
    Paused: `Resume it with: ${pauseCommand(name, false)}`,
    CostNotConfirmed: 'That node is unchanged. The rollout resumes by itself once the cost is allowed.',
    DrainBlocked: 'The node is unchanged and uncordoned. The rollout resumes by itself once the node can be drained.',
    NodesDown: 'The rollout resumes by itself once the node is Ready or deleted.',
    CanaryUnwell: `The rollout resumes by itself once the canary is healthy. To undo it: ${undo}`,
    NodesReplaced: 'Register new nodes with a taint that rollout.startupTaint names, and apply the profile again.',
    NodePatchDenied: 'The rollout resumes by itself once the API server allows that change to the Node.',
    KeepsDrifting: 'Find what else writes these settings on the node, or take them out of the profile.',
    NoTestPod: 'No node was changed. The rollout resumes by itself once the test pod works on a node.',
    AgentSilent: 'See: kubectl get pods,events -n nodetailor',
    OtherProfile: 'The rollout resumes by itself once that profile does.',
  };
  if (reason === 'Invalid' && rollout.wanted.faults.length > 0) {
    return 'The nodes keep what they have. The rollout resumes by itself once the Secret or ConfigMap can be used.';
  }
  const specific = advice[reason] ?? longWaitOf(reason)?.advice;
  if (specific) return specific;
  if (isDeleting) return `Remove the cause, and try again with: nodetailor delete ${name}`;
  return `Apply a corrected profile, or the same one to try again. Or undo it with: ${undo}`;
}
