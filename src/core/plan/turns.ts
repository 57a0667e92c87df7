// How agents with no controller take turns: one shared list of the nodes that are changing or have failed.
export interface Turn {
  node: string;
  /** Which change. Turns of another change never hold this one up, so a corrected change needs no repair. */
  change: string;
  /** How often the node has begun. It begins again after its agent, or the machine, went down. */
  attempts: number;
  failure?: string;
}

export type Answer = { kind: 'go'; turns: Turn[] } | { kind: 'wait' | 'halted'; because: string };

/** A change that takes its agent down every time must not be tried for ever. */
export const MOST_ATTEMPTS = 3;

export function askForTurn(turns: readonly Turn[], node: string, change: string, atOnce: number): Answer {
  const current = turns.filter((turn) => turn.change === change);
  const failed = current.find(({ failure }) => failure !== undefined);
  if (failed) return { kind: 'halted', because: `${failed.node} failed: ${failed.failure}` };

  const mine = current.find((turn) => turn.node === node);
  if (!mine && current.length >= atOnce) {
    return { kind: 'wait', because: `it is the turn of ${current.map((turn) => turn.node).join(', ')}` };
  }
  // Failures of earlier changes are forgotten here, so that such a change can be tried afresh later.
  const others = withoutTurn(turns, node).filter((turn) => turn.change === change || turn.failure === undefined);
  const attempts = (mine?.attempts ?? 0) + 1;
  const failure = attempts > MOST_ATTEMPTS ? { failure: `it was interrupted ${MOST_ATTEMPTS} times` } : {};
  return { kind: 'go', turns: [...others, { node, change, attempts, ...failure }] };
}

export function withoutTurn(turns: readonly Turn[], node: string): Turn[] {
  return turns.filter((turn) => turn.node !== node);
}

export function withFailure(turns: readonly Turn[], node: string, change: string, failure: string): Turn[] {
  return [...withoutTurn(turns, node), { node, change, attempts: 1, failure }];
}
