// A profile's `rollout`, with its defaults.
import type { LabelSelector } from '../k8s/selector.ts';
import type { GateSpec } from '../profile/gate-schema.ts';
import { ROLLOUT_DEFAULTS } from '../profile/rollout-defaults.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { parseMilliseconds } from '../values/duration.ts';
import { compareText } from '../values/json.ts';
import type { Cost, NodePlan, Turn, TurnReboot } from './node-state.ts';

export interface RolloutSettings {
  canary: number;
  soakMs: number;
  maxUnavailable: number | string;
  topologyKey: string | undefined;
  stableForMs: number;
  verifyTimeoutMs: number;
  drain: 'Auto' | 'Always' | 'Never';
  /** `drain` is written in the profile, and allows one. */
  consentsToDrain: boolean;
  /** Only `true` allows the loss. A written `false` also binds the node's other profiles. */
  deleteEmptyDirData: boolean | undefined;
  evictUnmanagedPods: boolean | undefined;
  drainTimeoutMs: number;
  waitForPods: LabelSelector | undefined;
  reboot: 'Never' | 'Auto' | 'Signal';
  rebootTimeoutMs: number;
  skipsTestPod: boolean;
  gates: readonly GateSpec[];
  gateTimeoutMs: number;
  paused: boolean;
  keepsChanges: boolean;
  startupTaint: string | undefined;
}

export const COSTS: readonly Cost[] = ['none', 'restart', 'drain', 'reboot'];

/** A value that cannot be read counts as absent, so that even an invalid profile can be deleted. */
export function settingsOf(rollout: ProfileSpec['rollout'] = {}): RolloutSettings {
  const milliseconds = (
    field: 'soak' | 'stableFor' | 'verifyTimeout' | 'drainTimeout' | 'rebootTimeout' | 'gateTimeout',
  ): number => parseMilliseconds(rollout[field] ?? '') ?? parseMilliseconds(ROLLOUT_DEFAULTS[field])!;
  return {
    canary: rollout.canary ?? ROLLOUT_DEFAULTS.canary,
    soakMs: milliseconds('soak'),
    maxUnavailable: rollout.maxUnavailable ?? ROLLOUT_DEFAULTS.maxUnavailable,
    topologyKey: rollout.topologyKey,
    stableForMs: milliseconds('stableFor'),
    verifyTimeoutMs: milliseconds('verifyTimeout'),
    drain: rollout.drain ?? ROLLOUT_DEFAULTS.drain,
    consentsToDrain: rollout.drain === 'Auto' || rollout.drain === 'Always',
    deleteEmptyDirData: rollout.deleteEmptyDirData,
    evictUnmanagedPods: rollout.evictUnmanagedPods,
    drainTimeoutMs: milliseconds('drainTimeout'),
    waitForPods: rollout.waitForPods,
    reboot: rollout.reboot ?? ROLLOUT_DEFAULTS.reboot,
    rebootTimeoutMs: milliseconds('rebootTimeout'),
    skipsTestPod: rollout.testPod === 'Skip',
    gates: rollout.gates ?? [],
    gateTimeoutMs: milliseconds('gateTimeout'),
    paused: rollout.paused ?? ROLLOUT_DEFAULTS.paused,
    keepsChanges: (rollout.deletionPolicy ?? ROLLOUT_DEFAULTS.deletionPolicy) === 'Keep',
    startupTaint: rollout.startupTaint,
  };
}

/** How many of `nodes` may be changing or down at once. A share is rounded down. */
export function maxUnavailableOf({ maxUnavailable }: RolloutSettings, nodes: number): number {
  const figure = parseInt(String(maxUnavailable), 10) || 1;
  return Math.max(1, String(maxUnavailable).endsWith('%') ? Math.floor((nodes * figure) / 100) : figure);
}

/** What a change costs under these settings; `undefined` if it needs a drain or a reboot that one of them forbids. */
export function costUnder(settings: readonly RolloutSettings[], needed: Cost): Cost | undefined {
  if (needed === 'none') return needed;
  if (needed === 'reboot') {
    const mode = rebootModeOf(settings);
    const isAllowed = mode === 'Signal' || (mode === 'Auto' && costUnder(settings, 'drain') !== undefined);
    return isAllowed ? needed : undefined;
  }
  if (settings.some(({ drain }) => drain === 'Never')) return needed === 'drain' ? undefined : needed;
  return settings.some(({ drain }) => drain === 'Always') ? 'drain' : needed;
}

/** The strictest of them. With no profile left, nobody allows a reboot. */
function rebootModeOf(settings: readonly RolloutSettings[]): RolloutSettings['reboot'] {
  const modes = ['Never', 'Signal', 'Auto'] as const;
  return modes.find((mode) => settings.some(({ reboot }) => reboot === mode)) ?? 'Never';
}

/** The terms of a turn, if these settings allow its reboot. */
export function rebootTermsOf(settings: readonly RolloutSettings[]): TurnReboot | undefined {
  const mode = rebootModeOf(settings);
  if (mode === 'Never' || !costUnder(settings, 'reboot')) return undefined;
  return { mode, timeoutMs: Math.max(...settings.map(({ rebootTimeoutMs }) => rebootTimeoutMs)) };
}

/** Under `Signal`, the drain is left to whoever reboots the node. */
export function drainsFirst(cost: Cost | undefined, settings: readonly RolloutSettings[]): boolean {
  return cost === 'drain' || (cost === 'reboot' && rebootModeOf(settings) !== 'Signal');
}

export function isDrainingTurn(turn: Turn | undefined): boolean {
  return turn?.cost === 'drain' || (turn?.cost === 'reboot' && turn.reboot?.mode !== 'Signal');
}

/** Why `costUnder` gave no cost. */
export function whyForbidden(
  settings: readonly RolloutSettings[],
  { cost, drainReasons, rebootReasons = [] }: Pick<NodePlan, 'cost' | 'drainReasons' | 'rebootReasons'>,
): string {
  if (cost !== 'reboot') return drainIsForbidden(drainReasons);
  if (rebootModeOf(settings) !== 'Never') return drainIsForbidden(['a node is drained before it is rebooted']);
  const reasons = rebootReasons.length > 0 ? `: ${rebootReasons.join('; ')}` : '';
  return `It needs a reboot, and rollout.reboot is Never${reasons}. Set it to Auto, or to Signal to leave the reboot to kured.`;
}

function drainIsForbidden(drainReasons: readonly string[]): string {
  return `It needs a drain, and rollout.drain is Never: ${drainReasons.join('; ')}.`;
}

export function costsMore(cost: Cost, limit: Cost): boolean {
  return COSTS.indexOf(cost) > COSTS.indexOf(limit);
}

export interface Queued {
  name: string;
  cost: Cost;
  hasFailedBefore: boolean;
}

/** A node that failed is the best test of a correction. After it, the cheapest go first. */
export function compareInQueue(a: Queued, b: Queued): number {
  return (
    Number(b.hasFailedBefore) - Number(a.hasFailedBefore) ||
    COSTS.indexOf(a.cost) - COSTS.indexOf(b.cost) ||
    compareText(a.name, b.name)
  );
}
