// The whole rollout as one pure function: from the cluster's objects to what the controller does next.
import type { JsonObject } from '../values/json.ts';
import { formatSpan, formatTime, parseTime } from '../values/time.ts';
import { permitsOf, type Permits } from '../k8s/drain-rules.ts';
import { withoutTurn, type DrainTerms } from './drain-step.ts';
import { gateOf, type Gate } from './budget.ts';
import type { Configuration, Contributor, StateSpec, Turn } from './node-state.ts';
import type { Fleet, NodeState, NodeView } from './objects.ts';
import { configurationOf } from './revisions.ts';
import { rolloutOf, type Rollout } from './rollouts.ts';
import { compareInQueue, settingsOf, type Queued } from './settings.ts';
import { standingOf, type Scene, type Standing } from './node-status.ts';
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
  standings: Standing[];
  gates: Gate[];
  /** The most urgent first. */
  actions: Action[];
}

const FIRST_REST_MS = 15_000;
const LONGEST_REST_MS = 3_600_000;

export function decide(fleet: Fleet, now: number): Decision {
  const rollouts = [...fleet.profiles.values()].map((profile) => rolloutOf(profile, fleet));
  const scene: Scene = { fleet, rollouts, now, configure: rememberingConfigurations() };
  const belongsTo = (state: NodeState, node: NodeView | undefined): boolean =>
    state.metadata.ownerReferences?.[0]?.uid === node?.metadata.uid;

  const standings: Standing[] = [];
  for (const [name, node] of fleet.nodes) {
    const state = fleet.states.get(name);
    if (state && !belongsTo(state, node)) continue;
    const standing = standingOf(node, state, scene);
    if (state || !standing.isReleased || standing.patch) standings.push(standing);
  }
  const gates = rollouts.map((rollout) => {
    const members = standings.filter(({ concerns }) => concerns.includes(rollout));
    return gateOf(rollout, members, now);
  });
  const gatesOf = (chosen: readonly Rollout[]): Gate[] => gates.filter(({ rollout }) => chosen.includes(rollout));

  const orphans = [...fleet.states].filter(([name, state]) => !belongsTo(state, fleet.nodes.get(name)));
  const actions = [
    ...giveTurns(standings, gatesOf, now),
    ...standings.flatMap((standing) => upkeep(standing, gatesOf, now)),
    ...orphans.map(([, state]): Action => ({ kind: 'delete-state', state })),
  ];
  return { standings, gates, actions };
}

type GatesOf = (rollouts: readonly Rollout[]) => Gate[];

/** Most nodes share a few configurations. */
function rememberingConfigurations(): Scene['configure'] {
  const known = new Map<string, Configuration>();
  return (contributors: readonly Contributor[]) => {
    const key = contributors.map(({ revision, kept }) => `${revision}${kept ? '!' : ''}`).join();
    if (!known.has(key)) known.set(key, configurationOf(contributors));
    return known.get(key)!;
  };
}

/** What keeps a node from starting, or from going on with its drain. A joining node heeds only a pause. */
function stopFor({ movers, concerns, isJoining, unconfirmed }: Standing, gatesOf: GatesOf): string | undefined {
  const paused = concerns.find(({ settings }) => settings.paused);
  if (paused) return `${paused.name} is paused`;
  const stopped = isJoining ? undefined : gatesOf(movers).find(({ stop }) => stop);
  if (!stopped) return unconfirmed?.message;
  const { reason, message } = stopped.stop!;
  if (reason === 'CostNotConfirmed' && unconfirmed) return unconfirmed.message;
  return reason === 'Planning'
    ? message
    : `${stopped.rollout.name} ${reason === 'Invalid' ? 'is invalid' : 'has halted'}`;
}

/** Also leaves on each waiting node the reason why it waits. */
function giveTurns(standings: readonly Standing[], gatesOf: GatesOf, now: number): Action[] {
  const queue = standings
    .filter(({ phase }) => phase === 'Waiting')
    .map((standing) => ({ standing, ...queuedAs(standing) }))
    .sort(compareInQueue);
  const actions: Action[] = [];
  for (const { standing } of queue) {
    const { node, state } = standing;
    const gates = gatesOf(standing.movers);
    const skips = skipsOf(standing);
    const full = skips
      ? undefined
      : gates.find((gate) => (gate.canaries.includes(standing) ? gate.roomInBudget : gate.room) <= 0);
    const cannotStart = !node.isReady && skips !== 'down' ? 'the node is not Ready' : undefined;
    const stop = stopFor(standing, gatesOf);
    standing.isHeldBack = stop !== undefined;
    const hold = stop ?? cannotStart ?? full?.limit.message ?? restOf(standing, now);
    standing.message = hold ?? '';
    if (hold !== undefined) continue;

    for (const gate of skips ? [] : gates) {
      gate.room--;
      gate.roomInBudget--;
    }
    const turn = newTurn(standing, skips, now);
    const needsLookAtPods = turn.cost === 'drain' || skips === 'joining';
    const approved = needsLookAtPods ? {} : { approved: { turn: turn.id, at: turn.at } };
    actions.push({ kind: 'write-spec', state: state!, spec: { ...withoutTurn(state!.spec), turn, ...approved } });
  }
  return actions;
}

function queuedAs({ node, state, cost }: Standing): Queued {
  return { name: node.metadata.name, cost: cost!, hasFailedBefore: isFailure(resultOf(state)) };
}

/** A node that is down takes nothing from the budget by changing, and the change may be its repair. */
function skipsOf({ node, state, isJoining, movers }: Standing): Turn['skips'] {
  if (isJoining) return 'joining';
  if (node.isReady) return undefined;
  const applied = state!.status?.applied?.profiles ?? [];
  const metTheFault = ({ name, lastGood }: Rollout): boolean =>
    isFailure(resultOf(state)) || applied.find((each) => each.name === name)?.content !== lastGood?.content;
  return movers.every((mover) => mover.isProven || (mover.isRepair && metTheFault(mover))) ? 'down' : undefined;
}

/** How often in a row the node would be making a change that it has made before; 0 for a new one. */
function repeatsOf({ state, target }: Standing, now: number): number {
  const { turn } = state!.spec;
  if (turn?.hash !== target.hash || resultOf(state)?.outcome !== 'committed') return 0;
  return now - verifiedAt(state!) > 2 * LONGEST_REST_MS ? 1 : (turn.repeats ?? 0) + 1;
}

/** Something that keeps undoing our change must not keep a kubelet restarting, so each repair waits longer. */
function restOf(standing: Standing, now: number): string | undefined {
  const repeats = repeatsOf(standing, now);
  if (repeats === 0) return undefined;
  const backoffMs = repeats < 2 ? 0 : Math.min(FIRST_REST_MS * 4 ** (repeats - 2), LONGEST_REST_MS);
  const restMs = Math.max(backoffMs, ...standing.movers.map(({ settings }) => settings.soakMs));
  if (now >= verifiedAt(standing.state!) + restMs) return undefined;
  standing.keepsDrifting = repeats > 3;
  if (!standing.keepsDrifting) return 'it has only just changed';
  return `something keeps undoing the change, so this repair waits ${formatSpan(restMs)}`;
}

function newTurn(standing: Standing, skips: Turn['skips'], now: number): Turn {
  const { target, movers, cost } = standing;
  const repeats = repeatsOf(standing, now);
  const all = movers.length > 0 ? movers.map(({ settings }) => settings) : [settingsOf()];
  const longest = (field: 'stableForMs' | 'verifyTimeoutMs' | 'drainTimeoutMs'): number =>
    Math.max(...all.map((settings) => settings[field]));
  return {
    id: now.toString(36),
    at: formatTime(now),
    hash: target.hash,
    rollouts: movers.map(({ id }) => id),
    cost: cost!,
    stableForMs: longest('stableForMs'),
    verifyTimeoutMs: longest('verifyTimeoutMs'),
    drainTimeoutMs: longest('drainTimeoutMs'),
    ...(skips && { skips }),
    ...(repeats > 0 && { repeats }),
  };
}

function upkeep(standing: Standing, gatesOf: GatesOf, now: number): Action[] {
  const { node, state, target, patch, isReleased } = standing;
  const onNode: Action[] = patch ? [{ kind: 'patch-node', node, patch }] : [];
  if (!state) {
    return isReleased
      ? onNode
      : [{ kind: 'create-state', node, spec: { desired: { ...target, at: formatTime(now) } } }, ...onNode];
  }
  // The state goes last, since it is the record of what the Node still carries.
  if (isReleased) return patch ? onNode : [{ kind: 'delete-state', state }];
  return [...onNode, ...stepOfState(standing, state, gatesOf, now)];
}

function stepOfState(standing: Standing, state: NodeState, gatesOf: GatesOf, now: number): Action[] {
  const { node, target, phase, movers, selecting, mayDrain, isHeldBack } = standing;
  const write = (spec: StateSpec): Action[] => [{ kind: 'write-spec', state, spec }];
  const turn = openTurn(state);
  if (turn && !isApproved(state)) {
    // A node that has come back has to queue like the others, before it loses a pod.
    const isBack = turn.skips === 'down' && node.isReady;
    const isForbidden = turn.cost === 'drain' && movers.some(({ settings }) => settings.drain === 'Never');
    if (turn.hash !== target.hash || isBack || isForbidden || stopFor(standing, gatesOf) !== undefined) {
      return write({ ...withoutTurn(state.spec), desired: { ...target, at: formatTime(now) } });
    }
    const hasTimedOut = now > parseTime(turn.at) + turn.drainTimeoutMs;
    if (hasTimedOut) return write({ ...state.spec, turn: { ...turn, gaveUpAt: formatTime(now) } });
    if (turn.clearedAt && !node.isCordoned) return [];
    const mayEvict = mayDrain && turn.skips !== 'joining';
    return [
      { kind: 'drain', state, terms: { mayEvict, permits: permitsOf(movers, selecting), isCordoned: node.isCordoned } },
    ];
  }
  if (state.spec.desired.hash !== target.hash) {
    return write({ ...state.spec, desired: { ...target, at: formatTime(now) } });
  }
  const trial = state.status?.trial;
  if (turn && trial?.turn === turn.id && state.spec.confirmed?.trial !== trial.id) return [{ kind: 'verify', state }];
  const waitsForPods = phase === 'Blocked' || (isHeldBack && standing.unconfirmed && state.spec.hasWorkloads);
  return waitsForPods ? [{ kind: 'await-pods', state, permits: permitsOf(movers, selecting) }] : [];
}
