// What a change can do to a node, what each effect costs, and what a trial must verify after it.
import { restartedRuntimeUnits } from './runtime-units.ts';
import type { Transaction } from './steps.ts';
import type { Runtime } from '../values/machine.ts';

export type Effect =
  'edit-files' | 'set-sysctls' | 'load-modules' | 'change-units' | 'restart-runtime' | 'restart-kubelet';

/** Beyond these, every trial verifies that the kubelet is healthy, the node is Ready and no pod is harmed. */
export type Check =
  /** The node is watched for the whole of `stableFor`, and not just briefly. */
  | 'stable-for'
  /** The kubelet renews its lease. */
  | 'heartbeat'
  /** The API server reaches the kubelet, if it did before. */
  | 'reachable'
  /** `/configz` shows the new values. */
  | 'configz'
  /** The container runtime runs, and does not start again. */
  | 'runtime';

interface Terms {
  /** The least that it costs. The node's pods and the profile's `rollout.drain` can raise a restart to a drain. */
  cost: 'none' | 'restart';
  checks: readonly Check[];
}

const EFFECTS: Readonly<Record<Effect, Terms>> = {
  'edit-files': { cost: 'none', checks: [] },
  'set-sysctls': { cost: 'none', checks: [] },
  'load-modules': { cost: 'none', checks: [] },
  'change-units': { cost: 'none', checks: [] },
  'restart-runtime': { cost: 'restart', checks: ['stable-for', 'runtime'] },
  'restart-kubelet': { cost: 'restart', checks: ['stable-for', 'heartbeat', 'reachable', 'configz'] },
};

export function effectsOf(transaction: Transaction, runtime: Runtime): Effect[] {
  const occurs: Record<Effect, boolean> = {
    'edit-files': transaction.files.length > 0,
    'set-sysctls': transaction.sysctls.length > 0,
    'load-modules': transaction.modules.length > 0,
    'change-units': transaction.units.length > 0,
    'restart-runtime': restartedRuntimeUnits(transaction.units, runtime).length > 0,
    'restart-kubelet': transaction.restartsKubelet,
  };
  return (Object.keys(occurs) as Effect[]).filter((effect) => occurs[effect]);
}

export function costOf(effects: readonly Effect[]): Terms['cost'] {
  return effects.some((effect) => EFFECTS[effect].cost === 'restart') ? 'restart' : 'none';
}

export function checksOf(effects: readonly Effect[]): ReadonlySet<Check> {
  return new Set(effects.flatMap((effect) => EFFECTS[effect].checks));
}
