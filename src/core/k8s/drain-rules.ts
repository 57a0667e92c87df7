// Which pods a drain moves, which it must spare, and which disruption budgets stand in its way.
import { hasLocalData, isPodReady, isRunning, leavesInDrain, podName, type Pod } from './pods.ts';
import { matchesLabels, type LabelSelector } from './selector.ts';
import { plural } from '../values/wording.ts';

export interface DisruptionBudget {
  metadata: { name: string; namespace: string };
  spec: { selector?: LabelSelector; unhealthyPodEvictionPolicy?: string };
  status?: { disruptionsAllowed?: number; currentHealthy?: number; desiredHealthy?: number };
}

/** Each budget that lets none of these pods go now, in words. It follows the rules of the eviction API. */
export function blockingBudgets(pods: readonly Pod[], budgets: readonly DisruptionBudget[]): string[] {
  const blocked = new Map<string, string[]>();
  for (const pod of pods.filter(countsForBudgets)) {
    const covering = budgets.filter((budget) => covers(budget, pod));
    const names = covering.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    let obstacle: string | undefined;
    if (covering.length > 1) obstacle = `budgets ${names.join(' and ')} overlap, which rules out any eviction`;
    else if (covering[0] && !letsGo(covering[0], pod)) obstacle = `budget ${names[0]} allows 0 disruptions`;
    if (obstacle) blocked.set(obstacle, [...(blocked.get(obstacle) ?? []), pod.metadata.name]);
  }
  return [...blocked].map(([obstacle, names]) => `${obstacle} (${names.slice(0, 3).join(', ')})`);
}

function countsForBudgets(pod: Pod): boolean {
  return isRunning(pod) && pod.status?.phase !== 'Pending' && pod.metadata.deletionTimestamp === undefined;
}

function covers({ metadata, spec }: DisruptionBudget, pod: Pod): boolean {
  if (metadata.namespace !== pod.metadata.namespace || !spec.selector) return false;
  return matchesLabels(spec.selector, pod.metadata.labels ?? {});
}

function letsGo({ spec, status = {} }: DisruptionBudget, pod: Pod): boolean {
  const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  if (disruptionsAllowed > 0) return true;
  if (isPodReady(pod)) return false;
  return spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (desiredHealthy > 0 && currentHealthy >= desiredHealthy);
}

/** A pod that a drain would have to evict. One that is already being deleted loses nothing more. */
export function isWorkload(pod: Pod): boolean {
  return leavesInDrain(pod) && pod.metadata.deletionTimestamp === undefined;
}

/** Nothing would start it again elsewhere. */
export function isUnmanaged({ metadata }: Pod): boolean {
  return !metadata.ownerReferences?.some(({ controller }) => controller);
}

const LOSSES = [
  { field: 'evictUnmanagedPods', isAtRisk: isUnmanaged, what: 'pods with no controller' },
  { field: 'deleteEmptyDirData', isAtRisk: hasLocalData, what: 'emptyDir or ephemeral data' },
] as const;

/** Named after the permission that the loss needs, as kubectl drain's flags are. */
export type LossField = (typeof LOSSES)[number]['field'];

/** For each field, the profiles that have yet to set it; `true` if none has to. */
export type Permits = Record<LossField, true | string[]>;

export interface Loss {
  field: LossField;
  what: string;
  pods: string[];
  profiles: string[];
}

/** What a drain would destroy without permission. */
export function lossesAmong(pods: readonly Pod[], permits: Permits): Loss[] {
  return LOSSES.flatMap(({ field, isAtRisk, what }) => {
    const profiles = permits[field];
    const names = pods.filter((pod) => isWorkload(pod) && isAtRisk(pod)).map(podName);
    return profiles === true || names.length === 0 ? [] : [{ field, what, pods: names, profiles }];
  });
}

export function describeLeftovers(pods: readonly Pod[]): string {
  return `${plural(pods.length, 'pod')} still running (${pods.slice(0, 3).map(podName).join(', ')})`;
}
