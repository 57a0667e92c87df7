// What a node would wait for as things are now: the end of its hold, or of some of its pods.
import { isWorkload } from '../k8s/drain-rules.ts';
import { podName, type Pod } from '../k8s/pods.ts';
import { podsToDrain } from '../rollout/marks/mark-rules.ts';
import { awaitedAmong, describeAwaited, selectorsOf, type PodWait } from '../rollout/waits/awaited-pods.ts';
import { holdOn } from '../rollout/waits/hold.ts';
import type { PlannedNode } from './plan-types.ts';
import type { NodePlanInput } from './proposal.ts';

type Drain = Omit<PodWait, 'selectors'>;

export function plannedWaits(
  input: NodePlanInput,
  pods: readonly Pod[],
  drain: Drain,
): Pick<PlannedNode, 'hold' | 'awaitedPods'> {
  const { hold } = input.node;
  const awaitedPods = awaitedAmong(pods, waitOf(input, drain), input.now);
  return { ...(hold !== undefined && { hold }), ...(awaitedPods.length > 0 && { awaitedPods }) };
}

/** Without the pods that the node waits for until they end. One that is protected only for a time is evicted after it. */
export function plannedEvictions(input: NodePlanInput, pods: readonly Pod[], drain: Drain): Pod[] {
  if (!drain.drains) return [];
  const spared = new Set(awaitedAmong(pods, waitOf(input, drain), Infinity).map(({ pod }) => pod));
  return podsToDrain(pods, drain.onlyFor).filter((pod) => isWorkload(pod) && !spared.has(podName(pod)));
}

function waitOf({ desired }: NodePlanInput, drain: Drain): PodWait {
  return { selectors: selectorsOf([...desired.selecting, ...desired.changed]), ...drain };
}

export function isHeldBack(node: PlannedNode | undefined): boolean {
  return node?.hold !== undefined || node?.awaitedPods !== undefined;
}

/** A refusal says whether its node is held, since it then stops nothing. */
export function withHoldIfRefused(planned: PlannedNode, hold: string | undefined): PlannedNode {
  return planned.result === 'refused' && hold !== undefined ? { ...planned, hold } : planned;
}

export function stopsRollout({ result, hold }: PlannedNode): boolean {
  return result === 'refused' && hold === undefined;
}

/** In the words of `status`. */
export function describeWaits({ hold, awaitedPods = [] }: PlannedNode): string[] {
  return [holdOn({ hold })?.message, describeAwaited(awaitedPods)].filter((text) => text !== undefined);
}
