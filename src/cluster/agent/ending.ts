// How a turn ended, as its NodeState says it.
import type { TurnResult } from '../../core/rollout/node-state.ts';
import type { Outcome } from '../../host/engine.ts';

export const LONGEST_MESSAGE = 2000;

export type Ending = Pick<TurnResult, 'outcome' | 'reason' | 'message'>;

/** The turn was given for a plan that no longer holds. */
export const OUTDATED: Ending = { outcome: 'dropped', reason: 'outdated' };

export function endingOf(outcome: Outcome): Ending {
  if (outcome.result === 'has-work') return OUTDATED;
  if (outcome.result === 'committed') {
    const message = [...(outcome.remarks ?? []), ...(outcome.unchecked ?? [])].join(' ').slice(0, LONGEST_MESSAGE);
    return { outcome: 'committed', ...(message && { message }) };
  }
  if (!('reason' in outcome)) return { outcome: 'committed' };
  const ending = { outcome: outcome.result, message: outcome.reason.slice(0, LONGEST_MESSAGE) };
  const hasKubeletExited = outcome.result === 'restored' && outcome.cause === 'kubelet-exited';
  return hasKubeletExited ? { ...ending, reason: 'kubelet-exited' } : ending;
}
