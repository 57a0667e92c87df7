// Whose entries on a node are those of this NodeState's profiles.
import type { NodeState } from '../../core/rollout/objects.ts';
import type { Actor } from '../../core/change/owners.ts';

/** Without a NodeState, no entry is. */
export function actorFor(state: NodeState | undefined): Actor {
  const applied = state?.status?.applied?.profiles ?? [];
  return { id: state?.metadata.uid ?? 'nobody', hasApplied: applied.length > 0 };
}
