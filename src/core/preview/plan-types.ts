// What `plan -o json` prints. The names are a public contract.
import type { LossField } from '../k8s/drain-rules.ts';
import type { Cost, TurnReboot } from '../rollout/node-state.ts';
import type { Overrides } from '../rollout/status/overrides.ts';
import type { WindowOverview } from '../rollout/waits/window-state.ts';
import type { AwaitedPod } from '../rollout/waits/awaited-pods.ts';
import type { Json } from '../values/json.ts';
import type { MachineSummary } from '../inspect/node.ts';
import type { FactSource } from '../inspect/reading.ts';
import type { SetBy } from '../inspect/set-by.ts';
import type { TaintWarning } from './taint-warnings.ts';
import type { PlannedZones } from './plan-zones.ts';

export interface FleetPlan {
  context: string;
  /** Whether nodetailor is in the cluster already. */
  installed: boolean;
  /** Every node of the cluster, selected or not. */
  totalNodes: number;
  profiles: PlannedProfile[];
  /** Those that the profiles select, or have changed before. */
  nodes: PlannedNode[];
  /** Whom the plan's taints would lock out. Absent if nobody. */
  taintWarnings?: TaintWarning[];
  /** Absent if no node changes. */
  estimate?: PlannedEstimate | undefined;
}

/** How long the rollout takes if it begins now, and nothing fails. */
export interface PlannedEstimate {
  /** As if windows were always open. */
  workSeconds: number;
  /** With the waits for windows. Both are absent if the windows of a node never open. */
  seconds?: number;
  endsAt?: string;
  /** Further waits, of unknown length. */
  leavesOut: string[];
}

/** Its overrides are those that hold once every node has its profiles. */
export interface PlannedProfile extends Overrides {
  name: string;
  action: 'create' | 'update' | 'delete' | 'none';
  /** `from` is absent for a new profile, and `to` for a deleted one. */
  revision: { from?: number | undefined; to?: number | undefined };
  selectedNodes: number;
  /** It is deleted, and its nodes keep what they have. */
  keepsChanges: boolean;
  paused: boolean;
  pauseReason?: string | undefined;
  /** It is paused now, and this ends the pause. */
  resumes?: true | undefined;
  /** Its `rollout.drain` is consent to drain, whatever this plan shows. */
  mayDrain: boolean;
  /** Its `rollout.reboot`, unless that is Never. */
  reboot?: TurnReboot['mode'] | undefined;
  /** The nodes that change, in order. The first `canary` of them are watched for `soakSeconds`. */
  order: { nodes: string[]; canary: number; soakSeconds: number; maxUnavailable: number } & Partial<PlannedZones>;
  /** The maintenance windows that its changing nodes have to start in. Absent if there are none. */
  windows?: PlannedWindow[];
  /** The command that takes the change back. */
  undo?: string | undefined;
}

export interface PlannedWindow extends WindowOverview {
  nodes: string[];
}

export interface PlannedNode {
  name: string;
  result: 'change' | 'unchanged' | 'refused' | 'unknown';
  /** Of a change. */
  cost?: Cost | undefined;
  /** Of a change to the host: whether a test pod runs before and after it. */
  testPod?: boolean | undefined;
  /** Why it is refused or unknown. */
  reason?: string | undefined;
  facts?: FactSource | undefined;
  machine?: MachineSummary | undefined;
  /** The profiles that it will have, and those that it loses. */
  profiles: string[];
  leaves: string[];
  settings: PlannedSetting[];
  containerd: PlannedKey[];
  allocatable: { resource: string; before: string; after: string }[];
  /** Files, mirrors, sysctls, modules, units and taints, in words. */
  otherChanges: string[];
  drainReasons: string[];
  /** Of a change that costs a reboot. */
  reboot?: PlannedReboot | undefined;
  /** Those that come from profiles, if they change. `before` is absent if it could not be read. */
  kernelArguments?: { before?: string[] | undefined; after: string[] } | undefined;
  /** Disruption budgets, and pods that the drain must spare, in words. */
  blockedBy: string[];
  /** The reason in its hold annotation, if that keeps it from this change. */
  hold?: string | undefined;
  /** The pods that have to end before it changes. */
  awaitedPods?: AwaitedPod[] | undefined;
  /** How many pods a drain would evict. */
  evictions: number;
  /** Pods that a drain would delete and nothing would start again. */
  lostPods: string[];
  /** Pods whose emptyDir or ephemeral volumes a drain would delete. */
  lostData: string[];
  /** The fields of `rollout` without which the node is not drained, and nothing is lost. */
  needs: LossField[];
  /** It is in the middle of another change. */
  busy?: true | undefined;
  warnings: string[];
}

export interface PlannedReboot {
  mode: TurnReboot['mode'];
  /** A boot that is not confirmed by then falls back. */
  timeoutSeconds: number;
  reasons: string[];
}

export interface PlannedKey {
  /** As a TOML file of config version 3 spells it. */
  name: string;
  /** Absent where no file sets it and the daemon does not report it. */
  before?: Json | undefined;
  after?: Json | undefined;
  /** The daemon was not read, or may not have read its file. */
  beforeUnknown?: true;
  /** It may be a credential, so both values are left out. */
  hidden?: true;
}

export interface PlannedSetting {
  /** A field's path, or `--flag`. */
  name: string;
  /** Absent where it is not set, or, with `setBy.layer` unknown, for a flag that could not be read. */
  before?: Json | undefined;
  after?: Json | undefined;
  setBy: SetBy;
}
