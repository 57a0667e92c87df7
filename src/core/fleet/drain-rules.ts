// Which pods a drain moves, and which disruption budgets stand in its way.
import { isRunning, podName, staticSourceOf, type Pod } from '../plan/pods.ts';
import { matchesLabels, type LabelSelector } from '../values/selector.ts';
import { plural } from '../values/wording.ts';

export interface DisruptionBudget {
  metadata: { name: string; namespace: string };
  spec: { selector?: LabelSelector; unhealthyPodEvictionPolicy?: string };
  status?: { disruptionsAllowed?: number; currentHealthy?: number; desiredHealthy?: number };
}

/** Each budget that lets none of these pods go now, in words. It follows the rules of the eviction API. */
export function blockingBudgets(pods: readonly Pod[], budgets: readonly DisruptionBudget[]): string[] {
  const blocked = new Map<string, string[]>();
  for (const pod of pods.filter(needsConsent)) {
    const covering = budgets.filter((budget) => covers(budget, pod));
    const names = covering.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    let obstacle: string | undefined;
    if (covering.length > 1) obstacle = `budgets ${names.join(' and ')} overlap, which rules out any eviction`;
    else if (covering[0] && !letsGo(covering[0], pod)) obstacle = `budget ${names[0]} allows 0 disruptions`;
    if (obstacle) blocked.set(obstacle, [...(blocked.get(obstacle) ?? []), pod.metadata.name]);
  }
  return [...blocked].map(([obstacle, names]) => `${obstacle} (${names.slice(0, 3).join(', ')})`);
}

function needsConsent(pod: Pod): boolean {
  return isRunning(pod) && pod.status?.phase !== 'Pending' && pod.metadata.deletionTimestamp === undefined;
}

function covers({ metadata, spec }: DisruptionBudget, pod: Pod): boolean {
  if (metadata.namespace !== pod.metadata.namespace || !spec.selector) return false;
  return matchesLabels(spec.selector, pod.metadata.labels ?? {});
}

function letsGo({ spec, status = {} }: DisruptionBudget, pod: Pod): boolean {
  const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status;
  if (disruptionsAllowed > 0) return true;
  if (pod.status?.conditions?.some(({ type, status: value }) => type === 'Ready' && value === 'True')) return false;
  return spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (desiredHealthy > 0 && currentHealthy >= desiredHealthy);
}

/** Nothing would start these again elsewhere. */
export function unmanagedPods(pods: readonly Pod[]): string[] {
  const isManaged = (pod: Pod): boolean =>
    staticSourceOf(pod) !== undefined || (pod.metadata.ownerReferences ?? []).some(({ controller }) => controller);
  return pods.filter((pod) => !isManaged(pod)).map(podName);
}

export function describeLeftovers(pods: readonly Pod[]): string {
  return `${plural(pods.length, 'pod')} still running (${pods.slice(0, 3).map(podName).join(', ')})`;
}
