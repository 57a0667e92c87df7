// What a change can do to a node, what each effect costs, and what a trial must verify after it.
import { HOME } from '../ensure/host-layout.ts';
import type { Transaction } from './steps.ts';

export type Effect =
  'edit-files' | 'set-sysctls' | 'load-modules' | 'change-units' | 'restart-runtime' | 'restart-kubelet' | 'reboot';

/** Beyond these, every trial verifies the kubelet, the runtime, the node's readiness, its pods and a new pod. */
export type Check =
  /** The node is watched for the whole of `stableFor`, and not just briefly. */
  | 'stable-for'
  /** The kubelet renews its lease. */
  | 'heartbeat'
  /** The API server reaches the kubelet, if it did before. */
  | 'reachable'
  /** `/configz` shows the new values. */
  | 'configz';

interface Terms {
  /** The least that it costs. The node's pods and the profile's `rollout.drain` can raise a restart to a drain. */
  cost: 'none' | 'restart' | 'reboot';
  checks: readonly Check[];
}

const EFFECTS: Readonly<Record<Effect, Terms>> = {
  'edit-files': { cost: 'none', checks: ['stable-for'] },
  'set-sysctls': { cost: 'none', checks: ['stable-for'] },
  'load-modules': { cost: 'none', checks: ['stable-for'] },
  'change-units': { cost: 'none', checks: ['stable-for'] },
  'restart-runtime': { cost: 'restart', checks: ['stable-for'] },
  'restart-kubelet': { cost: 'restart', checks: ['stable-for', 'heartbeat', 'reachable', 'configz'] },
  reboot: { cost: 'reboot', checks: ['stable-for', 'heartbeat', 'reachable', 'configz'] },
};

export function effectsOf(transaction: Transaction): Effect[] {
  const occurs: Record<Effect, boolean> = {
    'edit-files': transaction.files.some(({ path }) => !path.startsWith(`${HOME}/`)),
    'set-sysctls': transaction.sysctls.length > 0,
    'load-modules': transaction.modules.length > 0,
    'change-units': transaction.units.length > 0,
    'restart-runtime': transaction.restartsRuntime.length > 0,
    'restart-kubelet': transaction.restartsKubelet,
    reboot: transaction.boot !== undefined,
  };
  return (Object.keys(occurs) as Effect[]).filter((effect) => occurs[effect]);
}

export function costOf(effects: readonly Effect[]): Terms['cost'] {
  const costs = effects.map((effect) => EFFECTS[effect].cost);
  return (['reboot', 'restart'] as const).find((cost) => costs.includes(cost)) ?? 'none';
}

export function checksOf(effects: readonly Effect[]): ReadonlySet<Check> {
  return new Set(effects.flatMap((effect) => EFFECTS[effect].checks));
}
