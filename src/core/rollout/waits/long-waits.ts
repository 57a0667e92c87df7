// The waits that may last for hours, and so are reported instead of sat out.
import type { Blocker } from '../start/blocker.ts';
import { describeNode, type NodeRolloutStatus } from '../turn/node-status.ts';

interface LongWait {
  /** Nothing is wrong: the profile or the node asks for this wait. */
  isIntended: boolean;
  /** How long a command goes on following, in case it ends. */
  patienceMs: number;
  advice: string;
}

const LONG_WAITS: Partial<Record<Blocker['reason'], LongWait>> = {
  OutsideWindow: { isIntended: true, patienceMs: 2000, advice: 'The rollout goes on by itself in that window.' },
  GateFailing: { isIntended: false, patienceMs: 60_000, advice: 'The rollout goes on by itself once the gate passes.' },
  Held: {
    isIntended: true,
    patienceMs: 2000,
    advice: 'To let a node go on: kubectl annotate node NODE nodetailor.dev/hold-',
  },
  // Long enough for the controller to look at the pods again.
  AwaitingPods: {
    isIntended: true,
    patienceMs: 10_000,
    advice: 'The node is unchanged and uncordoned. The rollout goes on by itself once those pods have ended.',
  },
  NoWindow: {
    isIntended: false,
    patienceMs: 2000,
    advice: 'Change rollout.windows, so that all profiles of the node are open at the same time.',
  },
};

export function longWaitOf(reason: string | undefined): LongWait | undefined {
  return LONG_WAITS[reason as Blocker['reason']];
}

/** The one to report: a fault before an intended wait, and then the one that ends first. */
export function longWaitAmong(nodeStatuses: readonly NodeRolloutStatus[]): Blocker | undefined {
  const waits = nodeStatuses.filter(({ blocker }) => longWaitOf(blocker?.reason));
  const rankOf = ({ blocker }: NodeRolloutStatus): number =>
    longWaitOf(blocker?.reason)?.isIntended ? (blocker?.until ?? Number.MAX_SAFE_INTEGER) : 0;
  const [first] = waits.sort((a, b) => rankOf(a) - rankOf(b));
  if (!first?.blocker) return undefined;
  // A time is the same for many nodes, so it names none.
  return first.blocker.until === undefined ? { ...first.blocker, message: describeNode(first) } : first.blocker;
}
