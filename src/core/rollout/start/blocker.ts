// Why a node may not start to change just now.

/** These also take back a turn that has not been approved. They are published as a condition's reason. */
const STOP_REASONS = ['Invalid', 'Planning', 'Halted', 'Paused', 'CostNotConfirmed'] as const;

/** These only keep a node in the queue. */
type WaitReason =
  | 'Held'
  | 'AwaitingPods'
  | 'NodeNotReady'
  | 'NodesDown'
  | 'NodesReplaced'
  | 'ControlPlaneBusy'
  | 'ControlPlaneDown'
  | 'Zone'
  | 'OutsideWindow'
  | 'NoWindow'
  | 'Budget'
  | 'AwaitingPlans'
  | 'Canary'
  | 'CanaryUnwell'
  | 'Soak'
  | 'AgentOutdated'
  | 'AwaitingVerifiedCanary'
  | 'NoTestPod'
  | 'ReadingGates'
  | 'GateFailing'
  | 'RepairBackoff'
  | 'KeepsDrifting';

export interface Blocker {
  reason: (typeof STOP_REASONS)[number] | WaitReason;
  message: string;
  /** When time alone ends the wait, if that is far off. */
  until?: number;
}

export type Rule<Input> = (input: Input) => Blocker | undefined;

export function firstBlocker<Input>(rules: readonly Rule<Input>[], input: Input): Blocker | undefined {
  for (const rule of rules) {
    const blocker = rule(input);
    if (blocker) return blocker;
  }
  return undefined;
}

export function isStop(blocker: Blocker | undefined): boolean {
  return STOP_REASONS.some((reason) => reason === blocker?.reason);
}
