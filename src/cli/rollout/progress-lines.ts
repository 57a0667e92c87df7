// A rollout's progress as plain lines, which read the same in a terminal and in a CI log.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { SETBACKS, statusOf } from '../../core/rollout/status/profile-status.ts';
import type { NodeRolloutStatus } from '../../core/rollout/turn/node-status.ts';
import type { Cost } from '../../core/rollout/node-state.ts';
import { printable, say } from '../common/terminal.ts';

/** Beyond this many nodes, only setbacks and the count are shown. */
const MOST_LISTED = 50;
const TALLY_EVERY_MS = 5000;
/** A drain has a phase of its own, and a restart follows it. */
const WORK: Readonly<Record<Cost, string>> = {
  none: 'no restart',
  restart: 'restart',
  drain: 'restart',
  reboot: 'reboot',
};

export class ProgressLines {
  readonly startedAt = Date.now();
  /** When a node last moved. */
  newsAt = Date.now();
  private readonly shown = new Map<string, string>();
  private talliedAt = 0;

  show(budgets: readonly RolloutBudget[]): void {
    const isTallyDue = Date.now() - this.talliedAt >= TALLY_EVERY_MS;
    if (isTallyDue) this.talliedAt = Date.now();
    for (const budget of budgets) {
      const { rollout, members } = budget;
      // Until then, the nodes stand where the revision before left them.
      if (rollout.needsRevision) continue;
      const isLarge = members.length > MOST_LISTED;
      this.showNodes(isLarge ? members.filter(({ phase }) => SETBACKS.includes(phase)).slice(0, MOST_LISTED) : members);
      if (!isLarge || !isTallyDue) continue;
      const { updated, changing, failed } = statusOf(budget, Date.now());
      const tally = `${rollout.name}: ${updated} of ${members.length} updated, ${changing} changing, ${failed} failed`;
      if (this.sayIfNew(`profile/${rollout.name}`, tally)) this.newsAt = Date.now();
    }
  }

  note(line: string): void {
    this.sayIfNew('note/', line);
  }

  private showNodes(nodeStatuses: readonly NodeRolloutStatus[]): void {
    const width = Math.max(0, ...nodeStatuses.map(({ node }) => node.metadata.name.length));
    for (const { node, phase, cost, message } of nodeStatuses) {
      if (phase === 'Waiting' && message === '') continue;
      const { name } = node.metadata;
      const what = phase === 'Changing' && cost ? `Changing (${WORK[cost]})` : phase;
      if (this.sayIfNew(name, `${name.padEnd(width)}  ${what}${message ? `: ${message}` : ''}`)) {
        this.newsAt = Date.now();
      }
    }
  }

  private sayIfNew(key: string, line: string): boolean {
    if (this.shown.get(key) === line) return false;
    this.shown.set(key, line);
    const seconds = Math.round((Date.now() - this.startedAt) / 1000);
    say(`${`${seconds}s`.padStart(5)}  ${printable(line.replaceAll('\n', ' '))}`);
    return true;
  }
}
