// Sorts profiles by the nodes that they share, so that one pool's profile cannot hide another pool's failure.
import { clusterFinder } from '../check/repo-clusters.ts';
import { containsSelector, requirementsOf, type LabelSelector } from '../k8s/selector.ts';
import type { Profile } from '../profile/profile.ts';

export interface ProfileSet {
  profiles: Profile[];
  /** The narrowest of their selectors. Absent if none of them has one. */
  selector?: LabelSelector | undefined;
}

const selectorOf = ({ spec }: Profile): LabelSelector => spec.value.nodeSelector ?? {};

/**
 * One list for each cluster that their paths tell apart, with the profiles that lie above those paths. Never empty.
 * The files in `named` were asked for one by one, and so are in every list.
 */
export function profilesByCluster(
  profiles: readonly Profile[],
  named: readonly string[],
): { cluster: string; profiles: Profile[] }[] {
  const placed = profiles.map(({ name, spec }) => ({ name, file: spec.at([]).file }));
  const clusterOf = clusterFinder(placed);
  const keys = placed.map(({ file }) => (named.includes(file) ? '' : clusterOf(file)));
  const contains = (outer: string, inner: string): boolean => outer === '' || `${inner}\n`.startsWith(`${outer}\n`);
  const distinct = [...new Set(['', ...keys])];
  const innermost = distinct.filter((key) => distinct.every((other) => other === key || !contains(key, other)));
  return innermost.map((key) => ({
    cluster: key.replaceAll('\n', ' '),
    profiles: profiles.filter((_, index) => contains(keys[index]!, key)),
  }));
}

/** One set for each narrowest selector, with every profile that is sure to reach its nodes. Never empty. */
export function profileSets(profiles: readonly Profile[]): ProfileSet[] {
  if (profiles.length === 0) return [{ profiles: [] }];
  const selectors = profiles.map(selectorOf);
  const narrowest = selectors.filter((selector, index) =>
    selectors.every((other, otherIndex) => {
      const isSame = containsSelector(other, selector);
      return !containsSelector(selector, other) || (isSame && otherIndex >= index);
    }),
  );
  return narrowest.map((selector) => ({
    selector: requirementsOf(selector).length > 0 ? selector : undefined,
    profiles: profiles.filter((profile) => containsSelector(selectorOf(profile), selector)),
  }));
}
