// Which losses of pods and data a node's profiles allow in a drain, and how to allow the others.
import type { Loss, LossField, Permits } from '../../k8s/drain-rules.ts';
import { listOf } from '../../values/wording.ts';
import type { Rollout } from '../rollouts.ts';

const MOST_NAMED = 10;

/**
 * Each profile that takes part in the change has to allow a loss, so that none can borrow another's permission.
 * Any other that selects the node forbids it by saying `false`.
 */
export function permitsOf(governing: readonly Rollout[], selecting: readonly Rollout[]): Permits {
  const permitOf = (field: LossField): true | string[] => {
    const lacking = new Set([
      ...governing.filter(({ settings }) => settings[field] !== true),
      ...selecting.filter(({ settings }) => settings[field] === false),
    ]);
    return governing.length > 0 && lacking.size === 0 ? true : [...lacking].map(({ name }) => name);
  };
  return { evictUnmanagedPods: permitOf('evictUnmanagedPods'), deleteEmptyDirData: permitOf('deleteEmptyDirData') };
}

export function describeLosses(losses: readonly Loss[], mostNamed = MOST_NAMED): string[] {
  return losses.map(({ field, what, pods, profiles }) => {
    const more = pods.length > mostNamed ? ` and ${pods.length - mostNamed} more` : '';
    const permit = profiles.length > 0 ? `, or set rollout.${field}: true in ${listOf(profiles)}` : '';
    return `a drain would delete ${what} (${pods.slice(0, mostNamed).join(', ')}${more}): remove those pods${permit}`;
  });
}
