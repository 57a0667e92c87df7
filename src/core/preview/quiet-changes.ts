// Changes to the kubelet that a comparison of its values does not show, in words.
import type { Assessment } from '../change/assess.ts';
import { CONFIG_FILE } from '../ensure/host-layout.ts';
import { FACTS, releaseOf } from '../kubelet/release.ts';
import { joinRemovals } from '../kubelet/removals.ts';
import { normaliseFlag } from '../profile/fold-flags.ts';
import type { Profile } from '../profile/profile.ts';
import { own, sameJson } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import { show } from '../values/wording.ts';

/** The defaults that a profile now spells out, and that a later kubelet changes. */
export function pinnedDefaults({ before, after, changes, transaction }: Assessment, version: Minor): string[] {
  if (!transaction?.files.some(({ path }) => path === CONFIG_FILE)) return [];
  const later = releaseOf(FACTS.range.newest).defaults;
  return Object.entries(releaseOf(version).defaults)
    .filter(([field, value]) => typeof value !== 'object' && !sameJson(value, own(later, field)))
    .filter(([field]) => before.originOf([field]).layer === 'default' && after.originOf([field]).layer !== 'default')
    .filter(([field]) => !changes.some(({ name }) => name === field))
    .map(([field, value]) => `keep ${field} at ${show(value)} when a later kubelet changes its default`);
}

/** For a node whose flags were not seen. */
export function possibleRemovals(wanted: readonly Profile[]): string[] {
  const { removeFlags = [] } = joinRemovals(...wanted.map(({ spec }) => spec.value.kubelet ?? {}));
  return removeFlags.map((flag) => `remove --${normaliseFlag(flag)}, if the kubelet has it; plan --probe shows that`);
}
