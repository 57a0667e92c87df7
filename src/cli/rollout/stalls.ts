// Decides when it is of no use for a command to follow a rollout any longer.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { statusOf } from '../../core/rollout/status/profile-status.ts';
import { conditionOf } from '../../core/rollout/status/status-schema.ts';
import { openTurn } from '../../core/rollout/turn/turn-state.ts';
import { longWaitAmong, longWaitOf } from '../../core/rollout/waits/long-waits.ts';
import { formatSpan } from '../../core/values/time.ts';
import type { Client } from '../../kube/client.ts';
import { isControllerUp } from '../../cluster/install/install.ts';
import { findPodTrouble } from '../../cluster/client/pod-trouble.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';
import { adviceFor, rescueAdvice } from './advice.ts';
import type { ProgressLines } from './progress-lines.ts';

const LOOK_AT_PODS_EVERY_MS = 15_000;
/** How long a standstill has to last before it is the end. A node may be rebooting, and a pod may get its image. */
const STALL_MS = { NodesDown: 60_000, silence: 120_000, other: 2000 };
/** A window that opens this soon is waited for, even with no `--timeout`. */
const SOON_MS = 60_000;

interface Standstill {
  budget: RolloutBudget;
  reason: string;
  message: string;
  /** When it ends by itself, if that is known. */
  until: number | undefined;
}

export class StandstillDetector {
  private stillSince: number | undefined;

  /** `deadline` is that of `--timeout`. */
  constructor(private readonly deadline = 0) {}

  /** Only once none of the unfinished profiles is moving, since one may be what another waits for. */
  find(unfinished: readonly RolloutBudget[], now: number): Failure | undefined {
    const stills = unfinished.flatMap((budget) => standstillOf(budget, now) ?? []);
    const endsInTime = ({ until = Infinity }: Standstill): boolean => until < Math.max(this.deadline, now + SOON_MS);
    const isStill = stills.length === unfinished.length && !stills.some(endsInTime);
    this.stillSince = isStill ? (this.stillSince ?? now) : undefined;
    if (this.stillSince === undefined || now - this.stillSince < Math.max(...stills.map(patienceFor))) return undefined;
    const fault = stills.find(({ reason }) => !longWaitOf(reason)?.isIntended);
    if (fault) return new Failure(describe(fault, 'has stopped', now));
    return new Failure(describe(stills[0]!, 'is not finished, and waits', now), EXIT.pending);
  }
}

function standstillOf(budget: RolloutBudget, now: number): Standstill | undefined {
  const { status, reason, message } = conditionOf(statusOf(budget, now), 'Progressing')!;
  if (status !== 'False' || reason === 'Complete') return undefined;
  const wait = longWaitAmong(budget.members);
  return { budget, reason, message, until: wait?.reason === reason ? wait.until : undefined };
}

function patienceFor({ reason }: Standstill): number {
  if (reason === 'NodesDown' || reason === 'CanaryUnwell') return STALL_MS.NodesDown;
  return longWaitOf(reason)?.patienceMs ?? STALL_MS.other;
}

function describe({ budget, reason, message, until }: Standstill, state: string, now: number): string {
  const cause = printable(message.replaceAll('\n', ' '));
  const span = until === undefined ? '' : `, in ${formatSpan(until - now)}`;
  return [`${budget.rollout.name} ${state} (${reason}): ${cause}${span}`, ...adviceFor(reason, budget)].join('\n');
}

export class SilenceDetector {
  private lookedAtPods = Date.now();

  constructor(
    private readonly client: Client,
    private readonly lines: ProgressLines,
  ) {}

  /** A controller or an agent that never starts leaves no word in any object of ours. */
  async find(budgets: readonly RolloutBudget[]): Promise<Failure | undefined> {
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
    return new Failure([`the rollout is not moving: ${printable(cause)}`, ...advice].join('\n'));
  }
}
