// The terms of the turn that a waiting node would get.
import { formatTime } from '../../values/time.ts';
import type { Cost, Turn } from '../node-state.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Rollout } from '../rollouts.ts';
import { settingsOf } from '../settings.ts';
import { isFailure, resultOf, verifiedAt } from '../turn/turn-state.ts';
import { isGated } from '../waits/gate.ts';
import { waitsForSelectedPods } from '../waits/pods.ts';

/** The longest wait between two repairs of one node. */
export const MAX_BACKOFF_MS = 3_600_000;

export function newTurn(nodeStatus: NodeRolloutStatus, cost: Cost, now: number): Turn {
  const { desired, governing } = nodeStatus;
  const skips = skipsOf(nodeStatus);
  const repeats = repeatsOf(nodeStatus, now);
  const all = governing.length > 0 ? governing.map(({ settings }) => settings) : [settingsOf()];
  const longest = (field: 'stableForMs' | 'verifyTimeoutMs' | 'drainTimeoutMs'): number =>
    Math.max(...all.map((settings) => settings[field]));
  return {
    id: now.toString(36),
    at: formatTime(now),
    hash: desired.hash,
    rollouts: governing.map(({ id }) => id),
    cost,
    ...(cost === 'reboot' && nodeStatus.rebootTerms && { reboot: nodeStatus.rebootTerms }),
    stableForMs: longest('stableForMs'),
    verifyTimeoutMs: longest('verifyTimeoutMs'),
    drainTimeoutMs: longest('drainTimeoutMs'),
    ...(skips && { skips }),
    ...(waitsForSelectedPods(nodeStatus, cost) && { waitsForPods: true }),
    ...(isGated(nodeStatus) && { gated: true }),
    ...(repeats > 0 && { repeats }),
  };
}

/** It has no network plugin yet, and no change of ours can be the cause: none was made while it was Ready. */
export function awaitsNetwork({ node, state }: NodeRolloutStatus): boolean {
  const turn = state?.spec.turn;
  return node.lacksNetwork && (turn === undefined || turn.skips !== undefined);
}

/** Why the node needs no slot. One that is down takes nothing away by changing, and the change may be its repair. */
export function skipsOf(nodeStatus: NodeRolloutStatus): Turn['skips'] {
  if (nodeStatus.isJoining) return 'joining';
  if (nodeStatus.node.isReady) return undefined;
  if (awaitsNetwork(nodeStatus) && !isFailure(resultOf(nodeStatus.state))) return 'down';
  return nodeStatus.governing.every((rollout) => mayChangeWhileDown(nodeStatus, rollout)) ? 'down' : undefined;
}

/** A revision that no node has run with is tried only on a node that met the fault which it corrects. */
function mayChangeWhileDown({ state }: NodeRolloutStatus, rollout: Rollout): boolean {
  if (rollout.isProven) return true;
  if (!rollout.isRepair) return false;
  if (isFailure(resultOf(state))) return true;
  const applied = state?.status?.applied?.profiles.find(({ name }) => name === rollout.name);
  return applied?.content !== rollout.lastGood?.content;
}

/** How often in a row the node would be making a change that it has made before; 0 for a new one. */
export function repeatsOf({ state, desired }: NodeRolloutStatus, now: number): number {
  const turn = state?.spec.turn;
  if (turn?.hash !== desired.hash || resultOf(state)?.outcome !== 'committed') return 0;
  const hasHeldForLong = now - verifiedAt(state) > 2 * MAX_BACKOFF_MS;
  return hasHeldForLong ? 1 : (turn.repeats ?? 0) + 1;
}
