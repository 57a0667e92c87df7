// Finds the conflicts between profiles that must select the same nodes, without comparing every pair.
import { CONFIG_FIELD, readSettings } from '../containerd/settings.ts';
import { CONTROL_PLANE_ROLES, containsSelector, requirementsOf, type LabelSelector } from '../k8s/selector.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { foldFlags } from '../profile/fold-flags.ts';
import { keyedSpec, mergeProfiles, PER_PROFILE } from '../profile/merge.ts';
import { priorityOf } from '../profile/priority.ts';
import type { Profile } from '../profile/profile.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { leaves } from '../values/json.ts';
import { clusterFinder, environmentIn } from './repo-clusters.ts';

/** The profiles of one cluster and priority that have one selector. */
interface Selection {
  selector: LabelSelector;
  members: Member[];
  /** For each setting, the first member of each variant that has it. */
  setters?: Map<string, Map<string, Member>>;
}

interface Member {
  profile: Profile;
  /** Two profiles that both state one of these, and differ in it, are for different nodes. */
  variant: string[];
  settings?: Map<string, string>;
}

/** Labels that selectors imply without naming them. */
const IMPLIED_KEYS = ['kubernetes.io/os', ...CONTROL_PLANE_ROLES];

export function overlapConflicts(profiles: readonly Profile[]): Diagnostic[] {
  // With no selector, a profile is for the machines that get its rendered files.
  const selecting = profiles.filter(({ spec, performanceProfile }) => spec.value.nodeSelector && !performanceProfile);
  if (selecting.length < 2) return [];
  const diagnostics: Diagnostic[] = [];
  for (const selections of rivalsAmong(selecting)) {
    const widerThan = widerFinder(selections);
    for (const narrow of selections) {
      for (const wide of widerThan(narrow)) {
        if (wide === narrow && narrow.members.length === 1) continue;
        for (const member of narrow.members) diagnostics.push(...conflictsWith(wide, member));
      }
    }
  }
  return diagnostics;
}

/** One list for each cluster and priority. */
function rivalsAmong(profiles: readonly Profile[]): Selection[][] {
  const placed = profiles.map((profile) => ({ profile, name: profile.name, file: profile.spec.at([]).file }));
  const clusterOf = clusterFinder(placed);
  const scopes = new Map<string, Map<string, Selection>>();
  for (const { profile, file } of placed) {
    const { nodeSelector: selector = {}, bootstrap, machine } = profile.spec.value;
    const scopeKey = JSON.stringify([clusterOf(file), priorityOf(profile), bootstrap]);
    const scope = entryOf(scopes, scopeKey, () => new Map<string, Selection>());
    const selection = entryOf(scope, JSON.stringify(selector), (): Selection => ({ selector, members: [] }));
    const variant = [environmentIn(file.replace(/^.*[\\/]/, '')), machine?.kubeletVersion ?? ''];
    selection.members.push({ profile, variant });
  }
  return [...scopes.values()].map((scope) => [...scope.values()]);
}

/** A selector is filed under its rarest requirement, which any selector inside it has too. */
function widerFinder(selections: readonly Selection[]): (narrow: Selection) => Selection[] {
  const termsOf = ({ selector }: Selection): string[][] =>
    requirementsOf(selector)
      .filter(({ key }) => !IMPLIED_KEYS.includes(key))
      .map(({ key, operator, values = [] }) => (operator === 'In' ? values.map((value) => `${key}=${value}`) : [key]));
  const counts = new Map<string, number>();
  for (const term of selections.flatMap(termsOf).flat()) counts.set(term, (counts.get(term) ?? 0) + 1);
  const weightOf = (terms: string[]): number => terms.reduce((sum, term) => sum + (counts.get(term) ?? 0), 0);

  const filed = new Map<string, Selection[]>();
  for (const selection of selections) {
    const [rarest = ['']] = termsOf(selection).sort((a, b) => weightOf(a) - weightOf(b));
    for (const term of rarest) entryOf(filed, term, (): Selection[] => []).push(selection);
  }
  return (narrow) => {
    const keys = requirementsOf(narrow.selector).map(({ key }) => key);
    const candidates = ['', ...keys, ...termsOf(narrow).flat()].flatMap((term) => filed.get(term) ?? []);
    return [...new Set(candidates)].filter((wide) => containsSelector(wide.selector, narrow.selector));
  };
}

/** Settings that are spelt differently only name suspects. The merge itself says whether they conflict. */
function conflictsWith(selection: Selection, member: Member): Diagnostic[] {
  const setters = (selection.setters ??= settersOf(selection.members));
  const suspects = new Set<Member>();
  for (const [setting, value] of settingsOf(member)) {
    for (const other of setters.get(setting)?.values() ?? []) {
      if (settingsOf(other).get(setting) !== value && mayMeet(member, other)) suspects.add(other);
    }
  }
  const diagnostics: Diagnostic[] = [];
  for (const other of suspects) {
    mergeProfiles([folded(other.profile), folded(member.profile)], releaseOf(DEFAULT_VERSION), diagnostics);
  }
  return diagnostics.filter(({ code }) => code === 'profile-conflict');
}

function mayMeet(a: Member, b: Member): boolean {
  const agree = a.variant.every((word, index) => word === '' || [word, ''].includes(b.variant[index] ?? ''));
  return agree && a.profile.name !== b.profile.name;
}

function settersOf(members: readonly Member[]): Map<string, Map<string, Member>> {
  const setters = new Map<string, Map<string, Member>>();
  for (const member of members) {
    for (const setting of settingsOf(member).keys()) {
      const byVariant = entryOf(setters, setting, () => new Map<string, Member>());
      entryOf(byVariant, member.variant.join(), () => member);
    }
  }
  return setters;
}

function settingsOf(member: Member): Map<string, string> {
  if (member.settings) return member.settings;
  const { profile } = member;
  const settings = new Map<string, string>();
  for (const [path, value] of leaves(keyedSpec(folded(profile)).value)) {
    if (![...PER_PROFILE, 'containerd'].includes(String(path[0]))) settings.set(path.join('\n'), JSON.stringify(value));
  }
  for (const { path, contentFrom } of profile.spec.value.files ?? []) {
    settings.set(`source\n${path}`, JSON.stringify(contentFrom ?? null));
  }
  if (profile.spec.value.containerd?.config !== undefined) {
    for (const { path, value } of readSettings(profile.spec, CONFIG_FIELD, [])) {
      settings.set(['containerd', ...path].join('\n'), JSON.stringify(value));
    }
  }
  return (member.settings = settings);
}

function folded(profile: Profile): Profile {
  return { ...profile, spec: foldFlags(profile.spec, releaseOf(DEFAULT_VERSION), []) };
}

function entryOf<Value>(map: Map<string, Value>, key: string, create: () => Value): Value {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}
