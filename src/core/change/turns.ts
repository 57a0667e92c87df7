// How agents with no controller take turns: one shared list of the nodes that are changing or have failed.
export interface Turn {
  node: string;
  change: string;
  /** By then the node has committed or restored itself, unless it is down. In milliseconds. */
  until: number;
  /** How often the node has begun. It begins again after its agent, or the machine, went down. */
  attempts: number;
  failure?: string;
}

type Wish = Pick<Turn, 'node' | 'change' | 'until'>;
export type Answer = { kind: 'go'; turns: Turn[] } | { kind: 'wait' | 'halted'; because: string };

/** A change that takes its agent down every time must not be tried for ever. */
const MOST_ATTEMPTS = 3;

/**
 * A turn in this change counts for as long as it stands, since the change may be why its node is silent.
 * One in an earlier change counts only until its deadline, so that a correction needs no repair by hand.
 */
export function askForTurn(turns: readonly Turn[], wish: Wish, atOnce: number, now: number): Answer {
  const isThisChange = (turn: Turn): boolean => turn.change === wish.change;
  const failed = turns.find((turn) => isThisChange(turn) && turn.failure !== undefined);
  if (failed) return { kind: 'halted', because: `${failed.node} failed: ${failed.failure}` };

  const nodeStatus = turns.filter((turn) => turn.failure === undefined && (isThisChange(turn) || turn.until > now));
  const mine = nodeStatus.find(({ node }) => node === wish.node);
  if (!mine && nodeStatus.length >= atOnce) {
    return { kind: 'wait', because: `it is the turn of ${nodeStatus.map(({ node }) => node).join(', ')}` };
  }
  const attempts = mine && isThisChange(mine) ? mine.attempts + 1 : 1;
  const failure = attempts > MOST_ATTEMPTS ? { failure: `it was interrupted ${MOST_ATTEMPTS} times` } : {};
  return { kind: 'go', turns: [...withoutTurn(nodeStatus, wish.node), { ...wish, attempts, ...failure }] };
}

export function withoutTurn(turns: readonly Turn[], node: string): Turn[] {
  return turns.filter((turn) => turn.node !== node);
}

export function withFailure(turns: readonly Turn[], node: string, change: string, failure: string): Turn[] {
  return [...withoutTurn(turns, node), { node, change, until: 0, attempts: 1, failure }];
}
