// A rollout as `status` shows it. These fields are those of `-o json`, so they are a contract.
import { summaryLines } from './agent-plan.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { historyEntries, type HistoryEntry } from '../revisions/history.ts';
import type { Cost } from '../node-state.ts';
import type { Fleet } from '../objects.ts';
import type { Overrides } from './overrides.ts';
import { pauseReasonOf } from '../pausing.ts';
import { statusOf } from './profile-status.ts';
import type { Phase, NodeRolloutStatus } from '../turn/node-status.ts';
import type { Condition } from './status-schema.ts';
import { windowOverview, windowStateOf, type WindowOverview } from '../waits/window-state.ts';

export interface NodeOverview {
  name: string;
  phase: Phase;
  ready: boolean;
  /** The revision that it has of each profile. */
  revisions: Record<string, number>;
  message: string;
  /** Of the change that is pending. */
  cost: Cost | null;
  pending: string[];
  drift: string[];
  /** The reason in its hold annotation, which may be empty. */
  hold: string | null;
  /** When its agent last had something new to say. */
  reportedAt: string | null;
}

export interface ProfileOverview extends Overrides {
  name: string;
  revision: number | null;
  lastGoodRevision: number | null;
  paused: boolean;
  pauseReason: string | null;
  deleting: boolean;
  /** Absent if the profile has no windows. */
  window?: WindowOverview;
  updated: number;
  conditions: Pick<Condition, 'type' | 'status' | 'reason' | 'message'>[];
  history: HistoryEntry[];
  nodes: NodeOverview[];
}

export function nodeOverview(
  { node, state, phase, message, cost, drift }: NodeRolloutStatus,
  { revisions }: Fleet,
): NodeOverview {
  const { applied, plan, reportedAt = null } = state?.status ?? {};
  const numbers = (applied?.profiles ?? []).map(
    ({ name, revision }) => [name, revisions.get(revision)?.revision ?? 0] as const,
  );
  return {
    name: node.metadata.name,
    phase,
    ready: node.isReady,
    revisions: Object.fromEntries(numbers),
    message,
    cost: cost ?? null,
    pending: plan?.hasWork && plan.hash === state?.spec.desired.hash ? summaryLines(plan) : [],
    drift,
    hold: node.hold ?? null,
    reportedAt,
  };
}

/** Worked out afresh from the nodes, so it is right even while no controller runs. */
export function profileOverview(budget: RolloutBudget, fleet: Fleet, now: number): ProfileOverview {
  const { name, profile, settings, isDeleting } = budget.rollout;
  const { revision = null, goodRevisions = [], updated = 0, conditions = [] } = statusOf(budget, now);
  const window = windowStateOf([budget.rollout], now);
  return {
    name,
    revision,
    lastGoodRevision: goodRevisions.at(-1) ?? null,
    paused: settings.paused,
    pauseReason: pauseReasonOf(profile) ?? null,
    deleting: isDeleting,
    ...(window && { window: windowOverview(window) }),
    updated,
    conditions: conditions.map(({ type, status, reason, message }) => ({ type, status, reason, message })),
    history: historyEntries(profile, fleet, goodRevisions),
    ...budget.overrides,
    nodes: budget.members
      .map((nodeStatus) => nodeOverview(nodeStatus, fleet))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

export function findCondition(overview: ProfileOverview, type: string): ProfileOverview['conditions'][number] {
  return overview.conditions.find((condition) => condition.type === type)!;
}
