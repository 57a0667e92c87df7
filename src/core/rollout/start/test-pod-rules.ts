// Which nodes must run a test pod before they change, and when one that cannot may follow the others.
import { formatSpan, formatTime, parseTime } from '../../values/time.ts';
import type { Blocker } from './blocker.ts';
import { withoutTurn } from '../turn/drain-step.ts';
import { awaitsNetwork } from './new-turn.ts';
import type { PodOutcome, StateSpec, Turn, TurnTest } from '../node-state.ts';
import type { NodeRolloutStatus, Phase } from '../turn/node-status.ts';
import { isInRebootTurn } from '../turn/reboot-progress.ts';
import type { Rollout } from '../rollouts.ts';
import { isComplete, isFullyVerified, SKIP_IS_SET } from '../turn/test-pod-outcome.ts';
import { resultOf, verifiedAt } from '../turn/turn-state.ts';

/** Whether a test pod has shown, on some node, that a rollout's revision works. */
export type Verification = 'done' | 'soaking' | 'pending' | 'impossible';

interface Verifying {
  readonly rollout: Rollout;
  readonly verification: Verification;
}

interface Subject {
  nodeStatus: NodeRolloutStatus;
  /** Those of the rollouts that govern the node. */
  budgets: readonly Verifying[];
}

type Untestable = NonNullable<StateSpec['untestable']>;

const YET_TO_FINISH: readonly Phase[] = ['Planning', 'Waiting', 'Draining', 'Changing'];
const FIRST_RETEST_MS = 30_000;
const LONGEST_RETEST_MS = 600_000;

export function verificationOf(rollout: Rollout, members: readonly NodeRolloutStatus[], now: number): Verification {
  const { canary, soakMs } = rollout.settings;
  const verified = members.filter(
    (member) => member.node.isReady && isFullyVerified(member.state) && hasContent(member, rollout),
  );
  const hasCandidates = members.some(
    (member) =>
      (member.node.isReady || isInRebootTurn(member.state)) &&
      YET_TO_FINISH.includes(member.phase) &&
      !untestableOf(member),
  );
  if (verified.length === 0) return hasCandidates ? 'pending' : 'impossible';
  if (verified.length < canary && hasCandidates) return 'pending';
  const hasSoaked = canary === 0 || verified.some(({ state }) => now >= verifiedAt(state) + soakMs);
  return hasSoaked ? 'done' : 'soaking';
}

function hasContent(member: NodeRolloutStatus, rollout: Rollout): boolean {
  return appliedContent(member, rollout) === rollout.current?.content;
}

function appliedContent({ state }: NodeRolloutStatus, rollout: Rollout): string | undefined {
  return state?.status?.applied?.profiles.find(({ name }) => name === rollout.name)?.content;
}

function desiredContent({ desired }: NodeRolloutStatus, rollout: Rollout): string | undefined {
  return desired.profiles.find(({ name, kept }) => name === rollout.name && !kept)?.content;
}

/** A record from an earlier revision or attempt no longer counts, so the node is tried afresh. */
function untestableOf({ state, governing }: NodeRolloutStatus): Untestable | undefined {
  const record = state?.spec.untestable;
  return record && governing.every(({ id }) => record.rollouts.includes(id)) ? record : undefined;
}

/** The node loses the profile, or goes back to what every node has run with. */
function isUndoing(nodeStatus: NodeRolloutStatus, rollout: Rollout): boolean {
  const wanted = desiredContent(nodeStatus, rollout);
  if (wanted === undefined) return true;
  // A wider selector brings the last good content to nodes that have never had it.
  if (rollout.isGood || appliedContent(nodeStatus, rollout) === undefined) return false;
  return rollout.isProven || wanted === rollout.lastGood?.content;
}

function needsProof(nodeStatus: NodeRolloutStatus, rollout: Rollout): boolean {
  if (rollout.settings.skipsTestPod || rollout.isProven || nodeStatus.isJoining) return false;
  const isDriftRepair = desiredContent(nodeStatus, rollout) === appliedContent(nodeStatus, rollout);
  return !isDriftRepair && !isUndoing(nodeStatus, rollout) && !isCorrected(nodeStatus, rollout);
}

/** The revision is a correction, and the one that it corrects may be why no pod runs on this node. */
function isCorrected(nodeStatus: NodeRolloutStatus, rollout: Rollout): boolean {
  const { node, state } = nodeStatus;
  if (!rollout.isRepair) return false;
  if (!node.isReady || resultOf(state)?.outcome === 'stuck') return true;
  const applied = appliedContent(nodeStatus, rollout);
  const hasFaultyRevision = applied !== undefined && applied !== rollout.lastGood?.content;
  return hasFaultyRevision && state?.spec.turn?.testPod?.rule === 'skipped';
}

function ruleFor({ nodeStatus, budgets }: Subject): TurnTest['rule'] {
  if (nodeStatus.state?.status?.plan?.changesHost === false) return 'unneeded';
  if (budgets.every(({ rollout }) => isUndoing(nodeStatus, rollout))) return 'undoing';
  if (isSkipped(budgets)) return 'skipped';
  return unproven({ nodeStatus, budgets }).length > 0 ? 'required' : 'optional';
}

function isSkipped(budgets: readonly Verifying[]): boolean {
  return budgets.length > 0 && budgets.every(({ rollout }) => rollout.settings.skipsTestPod);
}

function unproven({ nodeStatus, budgets }: Subject): Verifying[] {
  return budgets.filter(({ rollout, verification }) => verification !== 'done' && needsProof(nodeStatus, rollout));
}

/** An agent of 0.1.0 would commit without asking for a pod. */
function hasOldAgent({ state }: NodeRolloutStatus): boolean {
  return state?.status?.plan?.changesHost === undefined;
}

/** A start rule. */
export function testPodIsMissing(subject: Subject): Blocker | undefined {
  const { nodeStatus, budgets } = subject;
  if (hasOldAgent(nodeStatus) && budgets.some(({ rollout }) => needsProof(nodeStatus, rollout))) {
    return { reason: 'AgentOutdated', message: 'waiting for its agent to be upgraded' };
  }
  const obstacle = awaitsNetwork(nodeStatus) ? 'it has no network plugin yet' : untestableOf(nodeStatus)?.cause;
  if (obstacle === undefined || ruleFor(subject) !== 'required') return undefined;
  const waits = unproven(subject);
  const cause = `the test pod does not work on it even before the change (${obstacle})`;
  if (waits.some(({ verification }) => verification === 'impossible')) {
    const way = 'Remove the cause, or set rollout.testPod: Skip to change the nodes unverified';
    return { reason: 'NoTestPod', message: `${cause}, and no other node can be the canary. ${way}` };
  }
  if (waits.some(({ verification }) => verification === 'pending')) {
    return { reason: 'AwaitingVerifiedCanary', message: `waiting for a verified canary, since ${cause}` };
  }
  const soakMs = Math.max(...waits.map(({ rollout }) => rollout.settings.soakMs));
  return { reason: 'Soak', message: `the canary soaks for ${formatSpan(soakMs)}` };
}

export function withTestPod(turn: Turn, subject: Subject): Turn {
  const rule = ruleFor(subject);
  const cause = rule === 'optional' || rule === 'undoing' ? whyNotToTry(subject) : undefined;
  return { ...turn, testPod: { rule, ...(cause && { before: { reached: 'nothing', cause, notCreated: true } }) } };
}

function whyNotToTry({ nodeStatus, budgets }: Subject): string | undefined {
  if (isSkipped(budgets)) return SKIP_IS_SET;
  if (!nodeStatus.node.isReady) return 'the node was not Ready';
  return hasOldAgent(nodeStatus) ? 'its agent was of an earlier version' : undefined;
}

/** The next spec. A node that had to run the pod, and could not, gives its turn back unchanged. */
export function afterFirstTest(
  spec: StateSpec,
  turn: Turn,
  found: Pick<TurnTest, 'reachedKubelet'> & { before: PodOutcome },
  now: number,
): StateSpec {
  const rule = turn.testPod?.rule ?? 'optional';
  if (rule !== 'required' || isComplete(found.before)) {
    return { ...spec, turn: { ...turn, testPod: { rule, ...found } } };
  }
  const untestable = { rollouts: turn.rollouts, at: formatTime(now), tries: 1, cause: found.before.cause ?? '' };
  return { ...withoutTurn(spec), untestable };
}

/** While no node can be the canary, each is tried again now and then, outside the queue. */
export function isRetestDue(nodeStatus: NodeRolloutStatus, now: number): boolean {
  const record = untestableOf(nodeStatus);
  if (!record || nodeStatus.blocker?.reason !== 'NoTestPod') return false;
  return now >= parseTime(record.at) + Math.min(FIRST_RETEST_MS * 2 ** (record.tries - 1), LONGEST_RETEST_MS);
}

export function afterRetest({ untestable, ...spec }: StateSpec, outcome: PodOutcome, now: number): StateSpec {
  if (!untestable || isComplete(outcome)) return spec;
  const tries = untestable.tries + 1;
  return { ...spec, untestable: { ...untestable, at: formatTime(now), tries, cause: outcome.cause ?? '' } };
}
