// The annotation that keeps one node as it is.
import type { Blocker } from '../start/blocker.ts';
import { NODE_HOLD_ANNOTATION } from '../names.ts';
import type { Progress } from '../turn/node-progress.ts';
import type { NodeView } from '../objects.ts';
import { withReason } from '../reason-text.ts';

export function holdOn({ hold }: Pick<NodeView, 'hold'>): Blocker | undefined {
  if (hold === undefined) return undefined;
  return { reason: 'Held', message: withReason(`held by ${NODE_HOLD_ANNOTATION}`, hold) };
}

export function nodeIsHeld({ nodeStatus }: { nodeStatus: { node: NodeView } }): Blocker | undefined {
  return holdOn(nodeStatus.node);
}

/** For a held node whose host is up to date. It is not done while its Node lacks a label or a taint. */
export function heldProgress(hold: Blocker, { message }: Progress, lacksMarks: boolean): Progress {
  return { phase: lacksMarks ? 'Waiting' : 'Updated', message: [hold.message, message].filter(Boolean).join('; ') };
}

/** For a held node that could not take the change either. That is a fault only once the hold ends. */
export function heldSetback(hold: Blocker, { phase, message }: Progress): Progress {
  const setback = phase === 'Refused' ? 'it would refuse the change' : 'its drain was blocked';
  return { phase: 'Waiting', message: `${hold.message}; ${setback}: ${message}` };
}
