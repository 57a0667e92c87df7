// What a change does that only its profiles and the Node object show: mirrors, labels and taints.
import { inWords, markItems, type ChangeItem } from '../change/describe-change.ts';
import { inMergeOrder } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { NO_MARKS, type Marks } from '../profile/node-marks.ts';
import { selectionRefusal } from '../rollout/marks/mark-rules.ts';
import { withMarks } from '../rollout/marks/marked-node.ts';
import { sameJson, type Json } from '../values/json.ts';
import type { SurveyedNode } from '../inspect/node.ts';
import type { NodePlanInput } from './proposal.ts';

export function mirrorItems(applied: readonly Profile[], wanted: readonly Profile[]): ChangeItem[] {
  const [before, after] = [registriesOf(applied), registriesOf(wanted)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name): ChangeItem[] => {
    const registry = after.get(name);
    if (sameJson(before.get(name) as Json, registry as Json)) return [];
    const urls = (registry?.mirrors ?? []).map(({ url }) => url);
    return [{ kind: 'mirrors', name, isGivenBack: !registry, urls }];
  });
}

function registriesOf(profiles: readonly Profile[]): Map<string, RegistrySpec> {
  const byHost = new Map<string, RegistrySpec>();
  for (const registry of inMergeOrder(profiles).flatMap(({ spec }) => spec.value.registries ?? [])) {
    byHost.set(registry.host, { ...byHost.get(registry.host), ...registry });
  }
  return byHost;
}

/** What was there before us is not ours to remove. */
export function markChanges(node: SurveyedNode, marks: Marks): string[] {
  return markItems(node, withMarks(node, marks)).map(inWords);
}

/** A selector may not rest on a label that a profile keeps either: the next node to get that label would refuse it. */
export function markRefusal({ node, desired, changes }: NodePlanInput): string | undefined {
  const { labels } = withMarks(node, desired.marks);
  const planned = changes.map(({ after }) => after);
  return (
    selectionRefusal(node.labels, labels, desired.rollouts) ??
    selectionRefusal(
      withMarks(node, NO_MARKS).labels,
      labels,
      planned.filter(({ isGood }) => !isGood),
    )
  );
}
