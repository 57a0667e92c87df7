// Where a node stands in its latest turn.
import { parseTime } from '../../values/time.ts';
import type { Turn, TurnResult } from '../node-state.ts';
import type { NodeState } from '../objects.ts';

/** Time for a restore to finish and be reported. */
const RESTORE_MS = 90_000;

/** A turn that has been given and has not ended. */
export function openTurn(state: NodeState | undefined): Turn | undefined {
  const turn = state?.spec.turn;
  return turn && !turn.gaveUpAt && !resultOf(state) ? turn : undefined;
}

export function resultOf(state: NodeState | undefined): TurnResult | undefined {
  const result = state?.status?.result;
  return result?.turn === state?.spec.turn?.id ? result : undefined;
}

/** What a committed change left alone, or kept a copy of. */
export function remarkOf(state: NodeState | undefined): string | undefined {
  const result = resultOf(state);
  return result?.outcome === 'committed' ? result.message : undefined;
}

const REPAIR_SUFFIX = '/repair';

/** What stands for a rollout in a turn that goes back to `status.applied`, and so is no part of that rollout. */
export function repairId(rolloutId: string): string {
  return rolloutId + REPAIR_SUFFIX;
}

export function isRepairTurn(turn: Turn | undefined): boolean {
  return turn?.rollouts.some((id) => id.endsWith(REPAIR_SUFFIX)) ?? false;
}

export function isApproved({ spec }: NodeState): boolean {
  return spec.turn !== undefined && spec.approved?.turn === spec.turn.id;
}

export function isFailure(result: TurnResult | undefined): boolean {
  return result !== undefined && result.outcome !== 'committed' && result.outcome !== 'dropped';
}

/** By now the host has committed or restored, and its agent should have said which. */
export function isOverdue(state: NodeState | undefined, now: number): boolean {
  const turn = openTurn(state);
  const approved = state?.spec.approved;
  if (!turn || approved?.turn !== turn.id) return false;
  const { interrupted, reboot } = state?.status ?? {};
  const tries = 1 + (interrupted?.turn === turn.id ? interrupted.times : 0);
  const { mode, seenAt, timeoutMs = 0 } = turn.reboot ?? {};
  // Nobody knows when a signalled reboot will come.
  if (mode === 'Signal' && !seenAt && (reboot?.turn === turn.id || tries > 1)) return false;
  // One timeout for the trial boot, and one for the boot that it falls back to.
  return now > parseTime(seenAt ?? approved.at) + tries * (turn.verifyTimeoutMs + RESTORE_MS + 2 * timeoutMs);
}

/** When the change was last approved or confirmed, by the controller's clock. A node's own clock may be wrong. */
export function verifiedAt(state: NodeState | undefined): number {
  return Math.max(parseTime(state?.spec.approved?.at), parseTime(state?.spec.confirmed?.at));
}
