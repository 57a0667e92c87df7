// Sorts profiles by the nodes that they share, so that one pool's profile cannot hide another pool's failure.
import { containsSelector, requirementsOf, type LabelSelector } from '../k8s/selector.ts';
import type { Profile } from '../profile/profile.ts';

export interface ProfileSet {
  profiles: Profile[];
  /** The narrowest of their selectors. Absent if none of them has one. */
  selector?: LabelSelector | undefined;
}

const selectorOf = ({ spec }: Profile): LabelSelector => spec.value.nodeSelector ?? {};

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
