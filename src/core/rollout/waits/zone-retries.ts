// A drain that timed out for no known reason is tried again and again, which could keep its zone changing for ever.
import { parseTime } from '../../values/time.ts';
import type { Action } from '../actions.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';

/** Puts those attempts off until no node of the same profiles waits for a zone. */
export function withoutBlindRetries(
  steps: Action[],
  nodeStatuses: readonly NodeRolloutStatus[],
  now: number,
): Action[] {
  const due = nodeStatuses.filter((each) => isDueForBlindRetry(each, now));
  if (due.length === 0) return steps;
  const waiting = new Set(
    nodeStatuses.flatMap(({ blocker, awaiting }) => (blocker?.reason === 'Zone' ? awaiting : [])),
  );
  const putOff = new Set(
    due.filter(({ awaiting }) => awaiting.some((each) => waiting.has(each))).map(({ state }) => state),
  );
  return steps.filter((step) => step.kind !== 'await-pods' || !putOff.has(step.state));
}

function isDueForBlindRetry({ phase, state }: NodeRolloutStatus, now: number): boolean {
  const turn = state?.spec.turn;
  if (phase !== 'Blocked' || !turn || turn.lacks || turn.blockedReason === 'budget') return false;
  return now > parseTime(turn.gaveUpAt) + turn.drainTimeoutMs / 2;
}
