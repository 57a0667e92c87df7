// Which of a node's pods have to end before it may change. The controller notes them in the NodeState, for `decide`.
import { isWorkload } from '../../k8s/drain-rules.ts';
import { NAMESPACE } from '../../k8s/kinds.ts';
import { isRunning, podName, type Pod } from '../../k8s/pods.ts';
import { POD_PROTECTIONS, protectionOf } from '../../k8s/protected-pods.ts';
import { matchesLabels, type LabelSelector } from '../../k8s/selector.ts';
import type { Taint } from '../../k8s/taint.ts';
import { fewOf } from '../../values/wording.ts';
import { podsToDrain } from '../marks/mark-rules.ts';
import type { StateSpec } from '../node-state.ts';
import type { Rollout } from '../rollouts.ts';

export interface PodWait {
  /** The `waitForPods` of the node's profiles. */
  selectors: readonly LabelSelector[];
  /** The change begins with a drain, which waits for protected pods too. */
  drains: boolean;
  /** That drain spares the pods that tolerate these. */
  onlyFor?: Taint[] | undefined;
}

export interface AwaitedPod {
  pod: string;
  /** The field or annotation that makes the node wait for it. */
  cause: string;
}

const SELECTED = 'rollout.waitForPods';

/** Those of all the node's profiles, since any change can harm a pod that one of them cares about. */
export function selectorsOf(rollouts: readonly Rollout[]): LabelSelector[] {
  return rollouts.flatMap(({ settings }) => settings.waitForPods ?? []);
}

export function awaitedAmong(pods: readonly Pod[], { selectors, drains, onlyFor }: PodWait, now: number): AwaitedPod[] {
  const evicted = new Set(drains ? podsToDrain(pods, onlyFor).filter(isWorkload) : []);
  const causeOf = (pod: Pod): string | undefined => {
    const { namespace, labels = {} } = pod.metadata;
    // One that is being deleted counts: it may be saving its work.
    if (!isRunning(pod) || namespace === NAMESPACE) return undefined;
    if (selectors.some((selector) => matchesLabels(selector, labels))) return SELECTED;
    return evicted.has(pod) ? protectionOf(pod, now) : undefined;
  };
  return pods.flatMap((pod) => {
    const cause = causeOf(pod);
    return cause === undefined ? [] : [{ pod: podName(pod), cause }];
  });
}

/** The same pods always give the same words, so that a second look causes no write. */
export function describeAwaited(awaited: readonly AwaitedPod[]): string | undefined {
  const groups = [SELECTED, ...POD_PROTECTIONS].flatMap((cause) => {
    const names = awaited.filter((each) => each.cause === cause).map(({ pod }) => pod);
    return names.length > 0 ? [`${fewOf(names.sort())} (${cause})`] : [];
  });
  return groups.length > 0 ? `waiting for pods to end: ${groups.join('; ')}` : undefined;
}

/** The next spec of a node that waits for pods, if they are no longer the same. */
export function afterLookingAgain(
  { awaitedPods: before, ...spec }: StateSpec,
  pods: readonly Pod[],
  wait: PodWait,
  now: number,
): StateSpec | undefined {
  const awaitedPods = describeAwaited(awaitedAmong(pods, wait, now));
  return awaitedPods === before ? undefined : { ...spec, ...(awaitedPods && { awaitedPods }) };
}
