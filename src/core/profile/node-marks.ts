// The labels and taints that profiles keep on a Node.
import type { Labels } from '../k8s/selector.ts';
import { uniqueTaints, type Taint } from '../k8s/taint.ts';
import { keeperOfLabel } from '../k8s/managed-keys.ts';
import { inMergeOrder } from './merge.ts';
import { labelsInFlag } from './node-labels.ts';
import type { Profile } from './profile.ts';

export interface Marks {
  /** From `labels` and the flag node-labels. */
  labels: Labels;
  /** From `taints`, and one for each of `dedications` that those do not name. */
  taints: Taint[];
  /** The keys of `dedicatedTo`. */
  dedications: string[];
}

export const NO_MARKS: Marks = { labels: {}, taints: [], dedications: [] };

export function marksOf(profiles: readonly Profile[]): Marks {
  const specs = inMergeOrder(profiles).map(({ spec }) => spec.value);
  const labels = specs.flatMap((spec) => Object.entries({ ...labelsInFlag(spec), ...spec.labels }));
  // This list does not merge, so the last profile that has it decides.
  const dedications = [...new Set(specs.findLast(({ dedicatedTo }) => dedicatedTo)?.dedicatedTo)];
  const listed = specs.flatMap(({ taints = [] }) => taints);
  return {
    labels: Object.fromEntries(labels.filter(([key]) => keeperOfLabel(key) === undefined)),
    taints: uniqueTaints([
      ...dedications.map(dedicationTaint),
      ...listed.map(({ key, value, effect }) => ({ key, ...(value && { value }), effect })),
    ]),
    dedications,
  };
}

export function dedicationTaint(key: string): Taint {
  return { key, effect: 'NoSchedule' };
}
