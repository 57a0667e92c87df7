// What the recorded outcomes of a turn's test pods prove about its node.
import type { PodVerdict } from '../../change/pods/pod-verdict.ts';
import type { PodOutcome, Turn, TurnTest } from '../node-state.ts';
import type { NodeState } from '../objects.ts';
import { resultOf } from './turn-state.ts';

const STEPS: readonly PodOutcome['reached'][] = ['nothing', 'sandbox', 'start', 'service'];
export const SKIP_IS_SET = 'rollout.testPod is Skip';
const SKIPPED: PodOutcome = { reached: 'nothing', cause: SKIP_IS_SET };
const NOT_RUN: PodOutcome = { reached: 'nothing', cause: 'no test pod was run after the change' };

export function isComplete(outcome: PodOutcome | undefined): boolean {
  return outcome?.reached === 'service';
}

export function fallsShort(outcome: PodOutcome, goal: PodOutcome['reached']): boolean {
  return STEPS.indexOf(outcome.reached) < STEPS.indexOf(goal);
}

function runsPods(test: TurnTest | undefined): test is TurnTest {
  return test !== undefined && test.rule !== 'skipped' && test.rule !== 'unneeded';
}

/** The turn cannot be approved, nor its node cordoned, until a pod has been tried on the unchanged node. */
export function awaitsFirstTest({ testPod }: Turn): boolean {
  return runsPods(testPod) && testPod.before === undefined;
}

/**
 * With nothing to compare, a pod can still show that the change works, or that an undo has mended the node.
 * A node that skips the queue does not wait for that, nor does an undo for which no pod was created beforehand.
 */
export function isTestedAfter({ testPod, skips }: Turn): boolean {
  if (!runsPods(testPod) || !testPod.before) return false;
  const isInHurry = skips !== undefined || (testPod.rule === 'undoing' && testPod.before.notCreated === true);
  return testPod.before.reached !== 'nothing' || !isInHurry;
}

/** `after` is absent if no pod was run after the change. */
export function verdictOf(test: TurnTest | undefined, after: PodOutcome | undefined): PodVerdict {
  if (isComplete(after)) return { result: 'works' };
  const before = test?.before;
  if (before && after && !after.notCreated && fallsShort(after, before.reached)) {
    const loss = after.reached === 'start' ? 'reaches the API Service' : 'starts';
    return { result: 'broken', reason: `a new pod no longer ${loss}: ${after.cause}` };
  }
  return { result: 'unverified', caveat: `Not verified: ${gapOf(test, after)}.` };
}

function gapOf(test: TurnTest | undefined, after: PodOutcome | undefined): string {
  const before = isComplete(test?.before) ? undefined : test?.before;
  const { reached, cause } = after ?? before ?? (test?.rule === 'skipped' ? SKIPPED : NOT_RUN);
  const claim = after && reached === 'start' ? 'reaches' : 'starts and reaches';
  return `that a new pod ${claim} the API Service (${cause})`;
}

/** The node's latest change was committed after a pod had gone all the way. */
export function isFullyVerified(state: NodeState | undefined): boolean {
  return resultOf(state)?.outcome === 'committed' && isComplete(state?.spec.confirmed?.testPod);
}

/** What the node's latest change was committed without, for its status. */
export function unverifiedOf(state: NodeState | undefined): string | undefined {
  const test = state?.spec.turn?.testPod;
  if (!test || test.rule === 'unneeded' || resultOf(state)?.outcome !== 'committed') return undefined;
  return isFullyVerified(state) ? undefined : `not verified: ${gapOf(test, state?.spec.confirmed?.testPod)}`;
}
