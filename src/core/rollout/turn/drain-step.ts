// What the pods on a node mean for its turn. The controller lists them anew before every step.
import { leavesInDrain, type Pod } from '../../k8s/pods.ts';
import type { Taint } from '../../k8s/taint.ts';
import { formatTime, parseTime } from '../../values/time.ts';
import { describeLeftovers, isWorkload, lossesAmong, type Loss, type Permits } from '../../k8s/drain-rules.ts';
import { describeLosses } from './losses.ts';
import { podsToDrain } from '../marks/mark-rules.ts';
import type { StateSpec, Turn } from '../node-state.ts';
import { isDrainingTurn } from '../settings.ts';
import { awaitedAmong, describeAwaited, type PodWait } from '../waits/awaited-pods.ts';

/** Pods that take less than this to stop are no news. */
const USUAL_DRAIN_MS = 30_000;

export interface DrainTerms {
  /** Otherwise the turn holds only for a node with no workloads. */
  mayEvict: boolean;
  permits: Permits;
  isCordoned: boolean;
  /** The drain is only for these taints, and spares the pods that tolerate them. */
  onlyFor?: Taint[] | undefined;
  wait?: PodWait;
}

/** With `spec` absent, there is nothing to write. */
export type DrainStep = { spec: StateSpec | undefined } | { evict: Pod[] };

export function dependsOnPods(turn: Turn): boolean {
  return dependsOnWorkloads(turn) || turn.waitsForPods === true;
}

function dependsOnWorkloads(turn: Turn): boolean {
  return isDrainingTurn(turn) || turn.skips === 'joining';
}

/** One step of a turn that has yet to be approved. If one pod must stay, none is evicted. */
export function drainStep(
  spec: StateSpec,
  turn: Turn,
  allPods: readonly Pod[],
  terms: DrainTerms,
  now: number,
): DrainStep {
  const pods = podsToDrain(allPods, terms.onlyFor);
  if (dependsOnWorkloads(turn) && !terms.mayEvict && pods.some(isWorkload)) {
    return { spec: { ...withoutTurn(spec), hasWorkloads: true } };
  }
  const waiting = whileAwaitingPods(spec, allPods, terms, now);
  if (waiting) return { spec: waiting };
  const at = formatTime(now);
  const { blockedBy: _blockedBy, ...unblocked } = turn;
  const approved = { spec: { ...spec, turn: unblocked, approved: { turn: turn.id, at } } };
  if (!isDrainingTurn(turn)) return approved;

  const losses = lossesAmong(pods, terms.permits);
  if (losses.length > 0) return { spec: { ...spec, turn: blockedFor(losses, { ...turn, gaveUpAt: at }) } };
  if (!turn.clearedAt) return { spec: { ...spec, turn: { ...turn, clearedAt: at } } };
  if (!terms.isCordoned) return { spec: undefined };
  const left = pods.filter(leavesInDrain);
  return left.length === 0 ? approved : { evict: left };
}

/** The node gives its turn back, and with it its slot and its cordon, if it has pods that have to end first. */
export function whileAwaitingPods(
  spec: StateSpec,
  pods: readonly Pod[],
  { wait }: DrainTerms,
  now: number,
): StateSpec | undefined {
  const awaitedPods = wait && describeAwaited(awaitedAmong(pods, wait, now));
  return awaitedPods ? { ...withoutTurn(spec), awaitedPods } : undefined;
}

function blockedFor(losses: readonly Loss[], turn: Turn): Turn {
  return { ...turn, blockedBy: describeLosses(losses).join('; '), lacks: losses.map(({ field }) => field) };
}

/** The next spec, if what holds the drain up has changed. `obstacles` say why some of `left` were not evicted. */
export function afterEvictions(
  spec: StateSpec,
  { blockedBy: old, ...turn }: Turn,
  { left, obstacles }: { left: readonly Pod[]; obstacles: readonly string[] },
  now: number,
): StateSpec | undefined {
  const isSlow = now - parseTime(turn.at) > Math.min(USUAL_DRAIN_MS, turn.drainTimeoutMs / 2);
  const blockedBy = obstacles.join('; ') || (isSlow ? describeLeftovers(left) : undefined);
  return blockedBy === old ? undefined : { ...spec, turn: { ...turn, ...(blockedBy && { blockedBy }) } };
}

export interface Obstacles {
  pods: readonly Pod[];
  /** The disruption budgets in the way, in words. */
  budgets: readonly string[];
}

/** The next spec of a node that its pods keep out of the queue. It goes back in once a turn could get further. */
export function afterWaiting(
  spec: StateSpec,
  { pods, budgets }: Obstacles,
  permits: Permits,
  now: number,
): StateSpec | undefined {
  const { turn } = spec;
  if (spec.hasWorkloads && !pods.some(isWorkload)) return withoutTurn({ ...spec, hasWorkloads: false });
  if (!turn?.gaveUpAt) return undefined;
  const losses = lossesAmong(pods, permits);
  if (losses.length > 0) {
    const blocked = blockedFor(losses, turn);
    return blocked.blockedBy === turn.blockedBy ? undefined : { ...spec, turn: blocked };
  }
  if (turn.lacks) return withoutTurn(spec);
  const wasBudget = turn.blockedReason === 'budget';
  if (budgets.length > 0) return wasBudget ? undefined : { ...spec, turn: { ...turn, blockedReason: 'budget' } };
  const isOneStuck = pods.some((pod) => leavesInDrain(pod) && pod.metadata.deletionTimestamp);
  if (isOneStuck) return undefined;
  // A budget is seen to clear. Any other obstacle is tried again after a pause.
  const hasPaused = now > parseTime(turn.gaveUpAt) + turn.drainTimeoutMs;
  return wasBudget || hasPaused ? withoutTurn(spec) : undefined;
}

/** That a change never passed its gates stays true until another change has. */
export function withoutTurn({ desired, hasWorkloads, gates }: StateSpec): StateSpec {
  return { desired, ...(hasWorkloads && { hasWorkloads }), ...(gates && !gates.passedAt && { gates }) };
}
