// What a change does that only its profiles and the Node object show: mirrors and taints.
import { inWords, taintItems, type ChangeItem } from '../change/describe-change.ts';
import { inMergeOrder } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { taintsOf } from '../rollout/desired-state.ts';
import { sameJson, type Json } from '../values/json.ts';
import type { SurveyedNode } from '../inspect/node.ts';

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

/** A taint that was there before us is not ours to remove. */
export function taintChanges({ taints, ourTaints }: SurveyedNode, wanted: readonly Profile[]): string[] {
  const keys = taintsOf(wanted);
  const present = taints.filter(({ effect }) => effect === 'NoSchedule').map(({ key }) => key);
  const before = present.filter((key) => ourTaints.includes(key) || keys.includes(key));
  return taintItems(before, keys).map(inWords);
}
