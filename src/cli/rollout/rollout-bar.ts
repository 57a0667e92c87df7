// What the progress bar says of a rollout.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { namesOf } from '../../core/rollout/turn/node-status.ts';
import { statusOf } from '../../core/rollout/status/profile-status.ts';
import { conditionOf } from '../../core/rollout/status/status-schema.ts';
import { expectedEnd, isFinished } from '../../core/rollout/status/time-left.ts';
import { longWaitOf } from '../../core/rollout/waits/long-waits.ts';
import { formatEstimate } from '../../core/values/time.ts';
import { showProgress, showsProgress, type Progress } from '../common/progress-bar.ts';

const UPDATE_EVERY_MS = 1000;
const NOT_BEGUN: Progress = { label: 'Waiting for the controller', done: 0, total: 0 };

export class RolloutBar {
  private readonly progress = { ...NOT_BEGUN };
  private updatedAt = 0;
  readonly end = showProgress(this.progress);

  show(budgets: readonly RolloutBudget[]): void {
    if (!showsProgress() || Date.now() - this.updatedAt < UPDATE_EVERY_MS) return;
    this.updatedAt = Date.now();
    Object.assign(this.progress, rolloutProgress(budgets, this.updatedAt, this.progress.total));
  }
}

/** A node that has been restored leaves the rollout. With `earlierTotal` it still counts, so the bar does not go back. */
export function rolloutProgress(budgets: readonly RolloutBudget[], now: number, earlierTotal = 0): Progress {
  // Until then, the nodes stand where the revision before left them.
  if (budgets.some(({ rollout }) => rollout.needsRevision)) return NOT_BEGUN;
  const nodes = new Set(budgets.flatMap(({ members }) => members));
  const total = Math.max(nodes.size, earlierTotal);
  const done = total - [...nodes].filter((node) => !isFinished(node)).length;
  const open = budgets.filter(({ members }) => !members.every(isFinished));
  const states = open.map((budget) => conditionOf(statusOf(budget, now), 'Progressing')!);
  const [first] = states;
  if (!first) return { label: 'Finishing', done, total, detail: '' };

  // A rollout that stands still has no end in sight, unless it only waits for a window.
  const isStill = states.some(
    ({ status, reason }) => (status === 'False' || longWaitOf(reason)) && reason !== 'OutsideWindow',
  );
  const leftMs = isStill ? Infinity : Math.max(...open.map((budget) => expectedEnd(budget, now))) - now;
  const detail = leftMs === Infinity ? 'no estimate' : `about ${formatEstimate(leftMs)} left`;
  const label = first.reason === 'RollingOut' ? activityOf(open[0]!) : first.message;
  return { label: label.replaceAll('\n', ' '), done, total, detail };
}

function activityOf({ members, limit, availableSlots }: RolloutBudget): string {
  for (const phase of ['Draining', 'Changing', 'Planning'] as const) {
    const nodes = members.filter((member) => member.phase === phase);
    if (nodes.length > 0) return `${phase} ${namesOf(nodes)}`;
  }
  return availableSlots > 0
    ? (members.find(({ blocker }) => blocker)?.blocker?.message ?? 'Starting the next node')
    : limit.message;
}
