// The maintenance windows that a profile's changing nodes have to start in.
import type { Rollout } from '../rollout/rollouts.ts';
import { isRollingBack } from '../rollout/waits/rolling-back.ts';
import { windowOfChange } from '../rollout/waits/window.ts';
import { windowOverview } from '../rollout/waits/window-state.ts';
import type { PlannedNode, PlannedWindow } from './plan-types.ts';
import type { NodePlanInput, ProfileChange } from './proposal.ts';

interface Circumstances {
  now: number;
  /** The plan is that of the `rollback` command. */
  isRollback: boolean;
}

/** One entry for each set of nodes that share their windows. */
export function planWindows(
  change: ProfileChange,
  inputs: readonly NodePlanInput[],
  planned: ReadonlyMap<string, PlannedNode>,
  { now, isRollback }: Circumstances,
): { windows?: PlannedWindow[] } {
  const goesBack = (rollout: Rollout): boolean => (isRollback && rollout === change.after) || isRollingBack(rollout);
  const groups = new Map<string, PlannedWindow>();
  for (const { node, state, changes, desired, hash } of inputs) {
    const result = planned.get(node.name)?.result;
    if (!changes.includes(change) || result === 'unchanged' || result === 'refused') continue;
    const window = windowOfChange({ ...desired, node, state }, hash, now, goesBack);
    if (!window) continue;
    const group = groups.get(window.message) ?? { nodes: [], ...windowOverview(window) };
    group.nodes.push(node.name);
    groups.set(window.message, group);
  }
  return groups.size > 0 ? { windows: [...groups.values()] } : {};
}
