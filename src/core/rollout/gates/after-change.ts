// A changed node's way through its gates. Its NodeState has the record, so that it outlives the controller.
import { formatSpan, formatTime, parseTime } from '../../values/time.ts';
import { canaryRecordOf, isListed } from '../start/canary-record.ts';
import type { DesiredState } from '../desired-state.ts';
import type { Progress } from '../turn/node-progress.ts';
import type { GateRecord, StateSpec } from '../node-state.ts';
import type { NodeState, NodeView } from '../objects.ts';
import type { Rollout } from '../rollouts.ts';
import { isRepairTurn, openTurn, resultOf } from '../turn/turn-state.ts';
import { isFault, isGating, verdictOn, type GateVerdict } from './verdict.ts';

export interface GateProgress {
  /**
   * - `awaited`: it has changed, and keeps its slot until the gates pass.
   * - `failed`: they did not pass in time.
   * - `soaking`: they have passed, and must go on passing, since it is a canary.
   * - `repaired`: its drift was repaired outside a rollout, and no other repair begins until they pass.
   * - `superseded`: they never passed, and it is to change again.
   * - `waived`: they never passed, and no longer have to.
   */
  stage: 'awaited' | 'failed' | 'soaking' | 'repaired' | 'superseded' | 'waived';
  verdict: GateVerdict;
  /** In place of `Updated`. */
  progress?: Progress;
  /** The attempts that its failure halts. */
  halts?: readonly string[];
  /** What the controller has to put on record. */
  spec?: StateSpec | undefined;
}

interface Subject {
  node: NodeView;
  state: NodeState;
  selecting: readonly Rollout[];
  verdict: GateVerdict;
  now: number;
}

/** `undefined` for a node that has nothing to do with gates just now. */
export function gateProgressOf(
  node: NodeView,
  state: NodeState | undefined,
  { selecting, configuration }: DesiredState,
  { phase }: Progress,
  now: number,
): GateProgress | undefined {
  if (!state || openTurn(state)) return undefined;
  const { turn, gates: record } = state.spec;
  if (!turn?.gated && !record) return undefined;
  const isOpen = hasNotPassed(state);
  const isPassed = !isOpen && record?.passedAt !== undefined;
  if (isPassed && !(phase === 'Updated' && isSoaking(node, selecting))) return undefined;
  if (!isOpen && !record) return undefined;

  const verdict = verdictOn(node, selecting, now);
  const subject = { node, state, selecting, verdict, now };
  if (isPassed) return whileSoaking(subject);
  if (!isOpen || !selecting.some(isGating)) {
    const isSettled = phase === 'Updated' && !selecting.some(({ needsRevision }) => needsRevision);
    return { stage: 'waived', verdict, spec: isSettled ? withoutGates(state.spec) : undefined };
  }
  if (phase === 'Updated') return afterChange(subject);
  const hasIt = state.status?.applied?.hash === configuration.hash;
  if (hasIt && (phase === 'Changing' || phase === 'Planning')) return { stage: 'awaited', verdict };
  if (isRepairTurn(turn) && isCommitted(state)) return { stage: 'repaired', verdict, spec: nextSpec(subject) };
  return { stage: 'superseded', verdict };
}

function isCommitted(state: NodeState): boolean {
  return resultOf(state)?.outcome === 'committed';
}

/** A later turn that changed nothing leaves the record of the one before it in force. */
function hasNotPassed(state: NodeState): boolean {
  const { turn, gates: record } = state.spec;
  if (!turn || !isCommitted(state)) return record !== undefined && record.passedAt === undefined;
  return turn.gated === true && (record?.turn !== turn.id || record.passedAt === undefined);
}

function isSoaking(node: NodeView, selecting: readonly Rollout[]): boolean {
  const records = selecting.map(canaryRecordOf);
  return selecting.some(isGating) && records.some((record) => isListed(record, node) && !record?.passedAt);
}

function whileSoaking(subject: Subject): GateProgress {
  const { state, verdict } = subject;
  if (!isFault(verdict) || verdict.at === 0) return { stage: 'soaking', verdict };
  return awaited(verdict, { ...state.spec, gates: newRecord(subject) });
}

function afterChange(subject: Subject): GateProgress {
  const { state, selecting, verdict } = subject;
  const record = currentRecord(subject);
  if (record?.failure !== undefined) return failed(verdict, record);
  const timeoutMs = Math.min(...selecting.filter(isGating).map(({ settings }) => settings.gateTimeoutMs));
  // By the reading's time, so that a controller that was away halts nothing without having looked.
  if (!record || !isFault(verdict) || verdict.at <= parseTime(record.since) + timeoutMs) {
    return awaited(verdict, nextSpec(subject));
  }
  const failure = `it has changed, and its gates did not pass within ${formatSpan(timeoutMs)}: ${verdict.message}`;
  const gates = { ...record, failure };
  return { ...failed(verdict, gates), spec: { ...state.spec, gates } };
}

function awaited(verdict: GateVerdict, spec: StateSpec | undefined): GateProgress {
  const message = isFault(verdict) ? `changed, but ${verdict.message}` : 'changed, and waiting for its gates';
  return { stage: 'awaited', verdict, progress: { phase: 'Changing', message }, spec };
}

function failed(verdict: GateVerdict, { failure = '', rollouts }: GateRecord): GateProgress {
  return { stage: 'failed', verdict, progress: { phase: 'Failed', message: failure }, halts: rollouts };
}

/** Only a reading that began after the change was on record says anything about the change. */
function nextSpec(subject: Subject): StateSpec | undefined {
  const { state, verdict, now } = subject;
  const record = currentRecord(subject);
  if (!record) return { ...state.spec, gates: newRecord(subject) };
  if (verdict.kind !== 'passed' || verdict.at <= parseTime(record.since)) return undefined;
  return { ...state.spec, gates: { ...record, passedAt: formatTime(now) } };
}

/** `undefined` after a new change or a new attempt, each of which gets the whole `gateTimeout`. */
function currentRecord(subject: Subject): GateRecord | undefined {
  const record = subject.state.spec.gates;
  const { turn, rollouts } = newRecord(subject);
  const isCurrent = record?.turn === turn && record.rollouts.toSorted().join() === rollouts.toSorted().join();
  return isCurrent ? record : undefined;
}

function newRecord({ state, selecting, now }: Subject): GateRecord {
  const { turn, gates: earlier } = state.spec;
  const change = turn && isCommitted(state) ? { turn: turn.id, rollouts: turn.rollouts } : earlier;
  const causes = selecting.filter(({ name }) => change?.rollouts.some((id) => id.startsWith(`${name}/`)));
  const rollouts = (causes.length > 0 ? causes : selecting).map(({ id }) => id);
  return { turn: change?.turn ?? '', rollouts, since: formatTime(now) };
}

function withoutGates({ gates: _gates, ...spec }: StateSpec): StateSpec {
  if (!spec.turn) return spec;
  const { gated: _gated, ...turn } = spec.turn;
  return { ...spec, turn };
}
