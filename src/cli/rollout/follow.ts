// Shows a rollout as it goes, until it is complete or nothing more will happen by itself.
import { decide } from '../../core/rollout/decide.ts';
import type { RolloutBudget } from '../../core/rollout/budget.ts';
import type { Fleet } from '../../core/rollout/objects.ts';
import { isRolledOut, statusOf } from '../../core/rollout/profile-status.ts';
import { conditionOf, type Condition } from '../../core/rollout/status-schema.ts';
import { openTurn } from '../../core/rollout/turn-state.ts';
import { formatSpan } from '../../core/values/time.ts';
import { Notifier } from '../../kube/notifier.ts';
import type { Client } from '../../kube/client.ts';
import { pause } from '../../kube/pause.ts';
import type { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { isControllerUp } from '../../cluster/install/install.ts';
import { findPodTrouble } from '../../cluster/client/pod-trouble.ts';
import { EXIT } from '../common/exit.ts';
import { printable, say } from '../common/terminal.ts';
import { adviceFor, pauseCommand, rescueAdvice } from './advice.ts';
import { ProgressLines } from './progress-lines.ts';

const TICK_MS = 1000;
const LOOK_AT_PODS_EVERY_MS = 15_000;
/** How long a standstill has to last before it is the end. A node may be rebooting, and a pod may get its image. */
const STALL_MS = { NodesDown: 60_000, silence: 120_000, other: 2000 };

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
): Promise<string | undefined> {
  const notifier = new Notifier();
  const ending = new AbortController();
  const lines = new ProgressLines();
  const stalls = new StallDetector(client, lines);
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
  try {
    for (;;) {
      signal?.throwIfAborted();
      const started = Date.now();
      const budgets = decide(cache.fleet, started).budgets.filter(({ rollout }) => names.includes(rollout.name));
      const workMs = Date.now() - started;
      const overtaken = whyOvertaken?.(cache.fleet);
      if (overtaken !== undefined) return overtaken;
      lines.show(budgets);
      onProgress?.(budgets);
      if (budgets.every(isComplete)) return undefined;
      if (ignoresUntouchedNodes && budgets.every(isOnRecordAsGood)) return undefined;
      const problem = stalls.standstill(budgets) ?? (await stalls.silence(budgets));
      if (problem !== undefined) return problem;
      if (timeoutMs > 0 && Date.now() - lines.startedAt > timeoutMs) {
        const late = `not finished after ${formatSpan(timeoutMs)}. The rollout goes on: nodetailor status ${names[0]} --wait`;
        return [late, ...budgets.flatMap(rescueAdvice)].join('\n');
      }
      await pause(50 + workMs * 5, ending.signal);
      await notifier.wait(TICK_MS);
    }
  } finally {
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

/** Decides when waiting longer is of no use. */
class StallDetector {
  private stillSince: number | undefined;
  private lookedAtPods = Date.now();

  constructor(
    private readonly client: Client,
    private readonly lines: ProgressLines,
  ) {}

  /** Only once no profile is moving, since one may be what another waits for. */
  standstill(budgets: readonly RolloutBudget[]): string | undefined {
    const open = budgets.filter((budget) => !isComplete(budget));
    const states = open.map((budget) => conditionOf(statusOf(budget, Date.now()), 'Progressing')!);
    const isStill = states.every(({ status, reason }) => status === 'False' && reason !== 'Complete');
    this.stillSince = isStill ? (this.stillSince ?? Date.now()) : undefined;
    const limitMs = states.some(({ reason }) => reason === 'NodesDown' || reason === 'CanaryUnwell')
      ? STALL_MS.NodesDown
      : STALL_MS.other;
    if (this.stillSince === undefined || Date.now() - this.stillSince < limitMs) return undefined;
    const [budget, { reason, message }] = [open[0]!, states[0]!];
    const cause = printable(message.replaceAll('\n', ' '));
    return [`${budget.rollout.name} has stopped (${reason}): ${cause}`, ...adviceFor(reason, budget)].join('\n');
  }

  /** A controller or an agent that never starts leaves no word in any object of ours. */
  async silence(budgets: readonly RolloutBudget[]): Promise<string | undefined> {
    if (Date.now() - this.lookedAtPods < LOOK_AT_PODS_EVERY_MS) return undefined;
    this.lookedAtPods = Date.now();
    const members = budgets.flatMap((budget) => budget.members);
    const planning = members.filter(({ phase }) => phase === 'Planning');
    const unheard = new Set(planning.map(({ node }) => node.metadata.name));
    const troubles = await findPodTrouble(this.client).catch(() => []);
    const trouble = troubles.find(({ isAgent, node = '' }) => !isAgent || unheard.has(node));
    if (trouble) this.lines.note(trouble.message);

    const isSoaking = budgets.some(({ limit }) => limit.reason === 'Soak');
    const isBusy = isSoaking || members.some(({ state, phase }) => openTurn(state) && phase !== 'Failed');
    if (isBusy || Date.now() - this.lines.newsAt < STALL_MS.silence) return undefined;
    const [silent] = planning;
    if (!trouble && !silent && (await isControllerUp(this.client).catch(() => true))) return undefined;
    const cause =
      trouble?.message ?? (silent ? `${silent.node.metadata.name}: ${silent.message}` : 'no controller runs');
    const advice = ['See: kubectl get pods,events -n nodetailor', ...budgets.flatMap(rescueAdvice)];
    return [`the rollout is not moving: ${printable(cause)}`, ...advice].join('\n');
  }
}
