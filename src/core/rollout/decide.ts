// The whole rollout as one pure function: from the cluster's objects to what the controller does next.
import type { JsonObject } from '../values/json.ts';
import { formatSpan, formatTime, parseTime } from '../values/time.ts';
import { permitsOf, type Permits } from '../k8s/drain-rules.ts';
import { withoutTurn, type DrainTerms } from './drain-step.ts';
import { rolloutBudgetOf, type RolloutBudget } from './budget.ts';
import type { Configuration, RevisionRef, StateSpec, Turn } from './node-state.ts';
import type { Fleet, NodeState, NodeView } from './objects.ts';
import { configurationOf } from './revisions.ts';
import { rolloutOf, type Rollout } from './rollouts.ts';
import { compareInQueue, settingsOf, type Queued } from './settings.ts';
import { nodeStatusOf, type DecisionContext, type NodeRolloutStatus } from './node-status.ts';
import { isApproved, isFailure, openTurn, resultOf, verifiedAt } from './turn-state.ts';

export type Action =
  | { kind: 'create-state'; node: NodeView; spec: StateSpec }
  | { kind: 'write-spec'; state: NodeState; spec: StateSpec }
  | { kind: 'patch-node'; node: NodeView; patch: JsonObject }
  | { kind: 'delete-state'; state: NodeState }
  /** These three have to ask the cluster before they can write. */
  | { kind: 'verify'; state: NodeState }
  | { kind: 'drain'; state: NodeState; terms: DrainTerms }
  | { kind: 'await-pods'; state: NodeState; permits: Permits };

export interface Decision {
  nodeStatuses: NodeRolloutStatus[];
  budgets: RolloutBudget[];
  /** The most urgent first. */
  actions: Action[];
}

const FIRST_REST_MS = 15_000;
const LONGEST_REST_MS = 3_600_000;

export function decide(fleet: Fleet, now: number): Decision {
  const rollouts = [...fleet.profiles.values()].map((profile) => rolloutOf(profile, fleet));
  const context: DecisionContext = { fleet, rollouts, now, configure: rememberingConfigurations() };
  const belongsTo = (state: NodeState, node: NodeView | undefined): boolean =>
    state.metadata.ownerReferences?.[0]?.uid === node?.metadata.uid;

  const nodeStatuses: NodeRolloutStatus[] = [];
  for (const [name, node] of fleet.nodes) {
    const state = fleet.states.get(name);
    if (state && !belongsTo(state, node)) continue;
    const nodeStatus = nodeStatusOf(node, state, context);
    if (state || !nodeStatus.isReleased || nodeStatus.patch) nodeStatuses.push(nodeStatus);
  }
  const budgets = rollouts.map((rollout) => {
    const members = nodeStatuses.filter(({ awaiting }) => awaiting.includes(rollout));
    return rolloutBudgetOf(rollout, members, now);
  });
  const budgetsOf = (chosen: readonly Rollout[]): RolloutBudget[] =>
    budgets.filter(({ rollout }) => chosen.includes(rollout));

  const orphans = [...fleet.states].filter(([name, state]) => !belongsTo(state, fleet.nodes.get(name)));
  const actions = [
    ...giveTurns(nodeStatuses, budgetsOf, now),
    ...nodeStatuses.flatMap((nodeStatus) => upkeep(nodeStatus, budgetsOf, now)),
    ...orphans.map(([, state]): Action => ({ kind: 'delete-state', state })),
  ];
  return { nodeStatuses, budgets, actions };
}

type BudgetsOf = (rollouts: readonly Rollout[]) => RolloutBudget[];

/** Most nodes share a few configurations. */
function rememberingConfigurations(): DecisionContext['configure'] {
  const known = new Map<string, Configuration>();
  return (revisionRefs: readonly RevisionRef[]) => {
    const key = revisionRefs.map(({ revision, kept }) => `${revision}${kept ? '!' : ''}`).join();
    if (!known.has(key)) known.set(key, configurationOf(revisionRefs));
    return known.get(key)!;
  };
}

/** What keeps a node from starting, or from going on with its drain. A joining node heeds only a pause. */
function stopFor(
  { governing, awaiting, isJoining, unconfirmed }: NodeRolloutStatus,
  budgetsOf: BudgetsOf,
): string | undefined {
  const paused = awaiting.find(({ settings }) => settings.paused);
  if (paused) return `${paused.name} is paused`;
  const stopped = isJoining ? undefined : budgetsOf(governing).find(({ stop }) => stop);
  if (!stopped) return unconfirmed?.message;
  const { reason, message } = stopped.stop!;
  if (reason === 'CostNotConfirmed' && unconfirmed) return unconfirmed.message;
  return reason === 'Planning'
    ? message
    : `${stopped.rollout.name} ${reason === 'Invalid' ? 'is invalid' : 'has halted'}`;
}

/** Also leaves on each waiting node the reason why it waits. */
function giveTurns(nodeStatuses: readonly NodeRolloutStatus[], budgetsOf: BudgetsOf, now: number): Action[] {
  const queue = nodeStatuses
    .filter(({ phase }) => phase === 'Waiting')
    .map((nodeStatus) => ({ standing: nodeStatus, ...queuedAs(nodeStatus) }))
    .sort(compareInQueue);
  const actions: Action[] = [];
  for (const { standing: nodeStatus } of queue) {
    const { node, state } = nodeStatus;
    const budgets = budgetsOf(nodeStatus.governing);
    const skips = skipsOf(nodeStatus);
    const full = skips
      ? undefined
      : budgets.find(
          (budget) =>
            (budget.canaries.includes(nodeStatus) ? budget.slotsWithinMaxUnavailable : budget.availableSlots) <= 0,
        );
    const cannotStart = !node.isReady && skips !== 'down' ? 'the node is not Ready' : undefined;
    const stop = stopFor(nodeStatus, budgetsOf);
    nodeStatus.isHeldBack = stop !== undefined;
    const hold = stop ?? cannotStart ?? full?.limit.message ?? restOf(nodeStatus, now);
    nodeStatus.message = hold ?? '';
    if (hold !== undefined) continue;

    for (const budget of skips ? [] : budgets) {
      budget.availableSlots--;
      budget.slotsWithinMaxUnavailable--;
    }
    const turn = newTurn(nodeStatus, skips, now);
    const needsLookAtPods = turn.cost === 'drain' || skips === 'joining';
    const approved = needsLookAtPods ? {} : { approved: { turn: turn.id, at: turn.at } };
    actions.push({ kind: 'write-spec', state: state!, spec: { ...withoutTurn(state!.spec), turn, ...approved } });
  }
  return actions;
}

function queuedAs({ node, state, cost }: NodeRolloutStatus): Queued {
  return { name: node.metadata.name, cost: cost!, hasFailedBefore: isFailure(resultOf(state)) };
}

/** A node that is down takes nothing from the budget by changing, and the change may be its repair. */
function skipsOf({ node, state, isJoining, governing }: NodeRolloutStatus): Turn['skips'] {
  if (isJoining) return 'joining';
  if (node.isReady) return undefined;
  const applied = state!.status?.applied?.profiles ?? [];
  const metTheFault = ({ name, lastGood }: Rollout): boolean =>
    isFailure(resultOf(state)) || applied.find((each) => each.name === name)?.content !== lastGood?.content;
  return governing.every((mover) => mover.isProven || (mover.isRepair && metTheFault(mover))) ? 'down' : undefined;
}

/** How often in a row the node would be making a change that it has made before; 0 for a new one. */
function repeatsOf({ state, target }: NodeRolloutStatus, now: number): number {
  const { turn } = state!.spec;
  if (turn?.hash !== target.hash || resultOf(state)?.outcome !== 'committed') return 0;
  return now - verifiedAt(state!) > 2 * LONGEST_REST_MS ? 1 : (turn.repeats ?? 0) + 1;
}

/** Something that keeps undoing our change must not keep a kubelet restarting, so each repair waits longer. */
function restOf(nodeStatus: NodeRolloutStatus, now: number): string | undefined {
  const repeats = repeatsOf(nodeStatus, now);
  if (repeats === 0) return undefined;
  const backoffMs = repeats < 2 ? 0 : Math.min(FIRST_REST_MS * 4 ** (repeats - 2), LONGEST_REST_MS);
  const restMs = Math.max(backoffMs, ...nodeStatus.governing.map(({ settings }) => settings.soakMs));
  if (now >= verifiedAt(nodeStatus.state!) + restMs) return undefined;
  nodeStatus.keepsDrifting = repeats > 3;
  if (!nodeStatus.keepsDrifting) return 'it has only just changed';
  return `something keeps undoing the change, so this repair waits ${formatSpan(restMs)}`;
}

function newTurn(nodeStatus: NodeRolloutStatus, skips: Turn['skips'], now: number): Turn {
  const { target, governing, cost } = nodeStatus;
  const repeats = repeatsOf(nodeStatus, now);
  const all = governing.length > 0 ? governing.map(({ settings }) => settings) : [settingsOf()];
  const longest = (field: 'stableForMs' | 'verifyTimeoutMs' | 'drainTimeoutMs'): number =>
    Math.max(...all.map((settings) => settings[field]));
  return {
    id: now.toString(36),
    at: formatTime(now),
    hash: target.hash,
    rollouts: governing.map(({ id }) => id),
    cost: cost!,
    stableForMs: longest('stableForMs'),
    verifyTimeoutMs: longest('verifyTimeoutMs'),
    drainTimeoutMs: longest('drainTimeoutMs'),
    ...(skips && { skips }),
    ...(repeats > 0 && { repeats }),
  };
}

function upkeep(nodeStatus: NodeRolloutStatus, budgetsOf: BudgetsOf, now: number): Action[] {
  const { node, state, target, patch, isReleased } = nodeStatus;
  const onNode: Action[] = patch ? [{ kind: 'patch-node', node, patch }] : [];
  if (!state) {
    return isReleased
      ? onNode
      : [{ kind: 'create-state', node, spec: { desired: { ...target, at: formatTime(now) } } }, ...onNode];
  }
  // The state goes last, since it is the record of what the Node still carries.
  if (isReleased) return patch ? onNode : [{ kind: 'delete-state', state }];
  return [...onNode, ...stepOfState(nodeStatus, state, budgetsOf, now)];
}

function stepOfState(nodeStatus: NodeRolloutStatus, state: NodeState, budgetsOf: BudgetsOf, now: number): Action[] {
  const { node, target, phase, governing, selecting, mayDrain, isHeldBack } = nodeStatus;
  const write = (spec: StateSpec): Action[] => [{ kind: 'write-spec', state, spec }];
  const turn = openTurn(state);
  if (turn && !isApproved(state)) {
    // A node that has come back has to queue like the others, before it loses a pod.
    const isBack = turn.skips === 'down' && node.isReady;
    const isForbidden = turn.cost === 'drain' && governing.some(({ settings }) => settings.drain === 'Never');
    if (turn.hash !== target.hash || isBack || isForbidden || stopFor(nodeStatus, budgetsOf) !== undefined) {
      return write({ ...withoutTurn(state.spec), desired: { ...target, at: formatTime(now) } });
    }
    const hasTimedOut = now > parseTime(turn.at) + turn.drainTimeoutMs;
    if (hasTimedOut) return write({ ...state.spec, turn: { ...turn, gaveUpAt: formatTime(now) } });
    if (turn.clearedAt && !node.isCordoned) return [];
    const mayEvict = mayDrain && turn.skips !== 'joining';
    return [
      {
        kind: 'drain',
        state,
        terms: { mayEvict, permits: permitsOf(governing, selecting), isCordoned: node.isCordoned },
      },
    ];
  }
  if (state.spec.desired.hash !== target.hash) {
    return write({ ...state.spec, desired: { ...target, at: formatTime(now) } });
  }
  const trial = state.status?.trial;
  if (turn && trial?.turn === turn.id && state.spec.confirmed?.trial !== trial.id) return [{ kind: 'verify', state }];
  const waitsForPods = phase === 'Blocked' || (isHeldBack && nodeStatus.unconfirmed && state.spec.hasWorkloads);
  return waitsForPods ? [{ kind: 'await-pods', state, permits: permitsOf(governing, selecting) }] : [];
}
