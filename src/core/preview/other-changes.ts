// What a change does apart from the kubelet's settings, in words. No file's content and no header is shown.
import { isOwnFile, type UnitEdit } from '../change/edits.ts';
import { withoutLogin } from '../change/secrets.ts';
import type { Transaction } from '../change/steps.ts';
import { inMergeOrder } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { sameJson, type Json } from '../values/json.ts';
import type { SurveyedNode } from '../inspect/node.ts';

export function hostChanges({ files, sysctls, modules, units, state }: Transaction): string[] {
  return [
    ...files
      .filter(({ path }) => !isOwnFile(path))
      .map(({ path }) => (Object.hasOwn(state.files, path) ? `write ${path}` : `put ${path} back as found`)),
    ...sysctls.map(({ name, from, to }) => `sysctl ${name}: ${from ?? 'unset'} -> ${to}`),
    ...modules.map((name) => `load the module ${name}`),
    ...units.map((unit) =>
      Object.hasOwn(state.units, unit.name) ? describeUnit(unit) : `put the unit ${unit.name} back as found`,
    ),
  ];
}

function describeUnit({ name, from, to }: UnitEdit): string {
  if (from.enabled === to.enabled) return `restart the unit ${name} if it runs`;
  return `${to.enabled ? 'enable and start' : 'disable and stop'} the unit ${name}`;
}

export function mirrorChanges(applied: readonly Profile[], wanted: readonly Profile[]): string[] {
  const [before, after] = [registriesOf(applied), registriesOf(wanted)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((host) => {
    const registry = after.get(host);
    if (sameJson(before.get(host) as Json, registry as Json)) return [];
    if (!registry) return [`mirrors of ${host}: back as found`];
    const urls = (registry.mirrors ?? []).map(({ url }) => withoutLogin(url));
    return [`mirrors of ${host}: ${urls.join(', ') || 'none'}`];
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
  const keys = inMergeOrder(wanted).findLast(({ spec }) => spec.value.dedicatedTo)?.spec.value.dedicatedTo ?? [];
  const has = (key: string): boolean => taints.some((taint) => taint.key === key && taint.effect === 'NoSchedule');
  return [
    ...keys.filter((key) => !has(key)).map((key) => `add the taint ${key}:NoSchedule`),
    ...ourTaints.filter((key) => has(key) && !keys.includes(key)).map((key) => `remove the taint ${key}:NoSchedule`),
  ];
}
