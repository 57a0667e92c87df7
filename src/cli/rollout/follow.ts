// Shows a rollout as it goes, until it is complete or nothing more will happen by itself.
import { decide } from '../../core/rollout/decide.ts';
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import type { Fleet } from '../../core/rollout/objects.ts';
import { isRolledOut, statusOf } from '../../core/rollout/status/profile-status.ts';
import { conditionOf, type Condition } from '../../core/rollout/status/status-schema.ts';
import { formatSpan } from '../../core/values/time.ts';
import { Notifier } from '../../kube/notifier.ts';
import type { Client } from '../../kube/client.ts';
import { pause } from '../../kube/pause.ts';
import type { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { pauseCommand, rescueAdvice } from './advice.ts';
import { ProgressLines } from './progress-lines.ts';
import { SilenceDetector, StandstillDetector } from './stalls.ts';
import { RolloutBar } from './rollout-bar.ts';

const TICK_MS = 1000;

interface FollowOptions {
  timeoutMs?: number;
  /** Says why the profiles are no longer the ones that were meant. */
  whyOvertaken?: (fleet: Fleet) => string | undefined;
  /** A rollback has done its job even if a node that it had no need to change is down. */
  ignoresUntouchedNodes?: boolean | undefined;
  /** Told of each state of the rollouts that is seen. */
  onProgress?: (budgets: readonly RolloutBudget[]) => void;
  /** For a caller that has to tidy up after Ctrl-C. */
  signal?: AbortSignal | undefined;
}

/** Returns why it stopped short, or `undefined` once every profile is Ready or gone. */
export async function follow(
  client: Client,
  cache: FleetCache,
  names: readonly string[],
  { timeoutMs = 0, whyOvertaken, ignoresUntouchedNodes, onProgress, signal }: FollowOptions,
): Promise<Failure | undefined> {
  const notifier = new Notifier();
  const ending = new AbortController();
  const lines = new ProgressLines();
  const standstills = new StandstillDetector(lines.startedAt + timeoutMs);
  const silences = new SilenceDetector(client, lines);
  const leave = (): void => {
    say(
      `\nThe rollout goes on.\n  Follow it:  nodetailor status ${names[0]} --wait\n  Pause it:   ${pauseCommand(names[0]!, true)}`,
    );
    process.exit(EXIT.failed);
  };
  if (!signal) process.once('SIGINT', leave);
  const following = cache.follow({
    signal: ending.signal,
    onChange: notifier.notify,
    onError: (error) => lines.note(`Trying again to reach the cluster: ${error.message}`),
  });
  const bar = new RolloutBar();
  try {
    for (;;) {
      signal?.throwIfAborted();
      const started = Date.now();
      const budgets = decide(cache.fleet, started).budgets.filter(({ rollout }) => names.includes(rollout.name));
      const workMs = Date.now() - started;
      const overtaken = whyOvertaken?.(cache.fleet);
      if (overtaken !== undefined) return new Failure(overtaken);
      lines.show(budgets);
      bar.show(budgets);
      onProgress?.(budgets);
      if (budgets.every(isComplete)) return undefined;
      if (ignoresUntouchedNodes && budgets.every(isOnRecordAsGood)) return undefined;
      const unfinished = budgets.filter((budget) => !isComplete(budget));
      const problem = standstills.find(unfinished, Date.now()) ?? (await silences.find(budgets));
      if (problem !== undefined) return problem;
      if (timeoutMs > 0 && Date.now() - lines.startedAt > timeoutMs) {
        const late = `not finished after ${formatSpan(timeoutMs)}. The rollout goes on: nodetailor status ${names[0]} --wait`;
        return new Failure([late, ...budgets.flatMap(rescueAdvice)].join('\n'));
      }
      await pause(50 + workMs * 5, ending.signal);
      await notifier.wait(TICK_MS);
    }
  } finally {
    bar.end();
    process.off('SIGINT', leave);
    ending.abort();
    await following;
  }
}

/** By the nodes, and by the controller's word too, so that `rollback` and `kubectl wait` find it so afterwards. */
function isComplete(budget: RolloutBudget): boolean {
  const { metadata, status } = budget.rollout.profile;
  const isReady = (condition: Condition | undefined): boolean =>
    condition?.status === 'True' && condition.observedGeneration === metadata.generation;
  return isReady(conditionOf(status, 'Ready')) && isReady(conditionOf(statusOf(budget, Date.now()), 'Ready'));
}

function isOnRecordAsGood(budget: RolloutBudget): boolean {
  return budget.rollout.isGood && isRolledOut(budget);
}
