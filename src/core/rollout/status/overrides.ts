// Which of a profile's values lose to other profiles, which of theirs it takes over, and on which nodes.
import { DEFAULT_VERSION, releaseOf } from '../../kubelet/release.ts';
import { priorityOf } from '../../profile/priority.ts';
import type { Profile } from '../../profile/profile.ts';
import { settingsOfProfiles } from '../../profile/provenance.ts';
import { compareText, type Json } from '../../values/json.ts';
import type { Minor } from '../../values/version.ts';
import { fewOf, listOf } from '../../values/wording.ts';
import { resolveRevisions } from '../desired-state.ts';
import type { NodeRolloutStatus } from '../turn/node-status.ts';
import type { Fleet } from '../objects.ts';
import { specsIn } from '../revisions/revisions.ts';

/** One setting in which a profile and another differ. These fields are those of `-o json`, so they are a contract. */
export interface Override {
  setting: string;
  /** This profile's own. */
  value: Json;
  /** The other profile, and its value. */
  profile: string;
  otherValue: Json;
  nodes: string[];
}

export interface Overrides {
  /** The other profile wins. */
  overriddenBy: Override[];
  /** This profile wins. */
  overrides: Override[];
}

/** Nodes with the same profiles and kubelet version. The version decides which flags are fields. */
export interface NodeGroup {
  profiles: readonly Profile[];
  kubeletVersion: Minor | undefined;
  nodes: string[];
  /** They refuse the profiles, and a tie is a cause of that: nobody wins it. */
  isRefused?: boolean;
}

interface Contest {
  setting: string;
  winner: { profile: string; value: Json };
  loser: { profile: string; value: Json };
  isTie: boolean;
}

const MOST_NAMED = 10;

export function overridesIn(name: string, groups: Iterable<NodeGroup>): Overrides {
  const [lost, won] = [new Map<string, Override>(), new Map<string, Override>()];
  for (const group of groups) {
    for (const { setting, winner, loser, isTie } of contestsOf(group)) {
      if ((winner.profile !== name && loser.profile !== name) || (isTie && group.isRefused)) continue;
      const [found, own, other] = winner.profile === name ? [won, winner, loser] : [lost, loser, winner];
      const key = JSON.stringify([setting, other.profile, own.value, other.value]);
      const nodes = found.get(key)?.nodes.concat(group.nodes).sort(compareText) ?? group.nodes;
      found.set(key, { setting, value: own.value, profile: other.profile, otherValue: other.value, nodes });
    }
  }
  const sorted = (found: Map<string, Override>): Override[] =>
    [...found].sort(([a], [b]) => compareText(a, b)).map(([, override]) => override);
  return { overriddenBy: sorted(lost), overrides: sorted(won) };
}

/** By what the nodes have committed: a revision that has yet to reach a node overrides nothing there. */
export function overridesInEffect(
  name: string,
  members: readonly NodeRolloutStatus[],
  { revisions }: Pick<Fleet, 'revisions'>,
): Overrides {
  const groups = new Map<string, NodeGroup>();
  for (const { node, state } of members) {
    const applied = state?.status?.applied;
    if (!applied || applied.profiles.length < 2) continue;
    const key = `${applied.hash}/${node.kubeletVersion}`;
    const group = groups.get(key) ?? {
      profiles: resolveRevisions(applied.profiles, specsIn(revisions)).profiles,
      kubeletVersion: node.kubeletVersion,
      nodes: [],
    };
    group.nodes.push(node.metadata.name);
    groups.set(key, group);
  }
  for (const { nodes } of groups.values()) nodes.sort(compareText);
  return overridesIn(name, groups.values());
}

/** With no count of nodes, which would cost the controller a write for each node that changes. */
export function describeLosses(overriddenBy: readonly Override[]): string {
  const winners = [...new Set(overriddenBy.map(({ profile }) => profile))].sort(compareText);
  const clauses = winners.map((winner) => {
    const settings = overriddenBy.filter(({ profile }) => profile === winner).map(({ setting }) => setting);
    const names = [...new Set(settings)];
    return `${winner} overrides ${names.length > MOST_NAMED ? fewOf(names) : listOf(names)}`;
  });
  return clauses.join('; ');
}

/** The controller asks in every pass. An answer lasts as long as each of the specs that it is about. */
interface Memory {
  next: WeakMap<object, Memory>;
  answers: Map<string, Contest[]>;
}

const MEMORY: Memory = { next: new WeakMap(), answers: new Map() };

function contestsOf({ profiles, kubeletVersion = DEFAULT_VERSION }: NodeGroup): Contest[] {
  let memory = MEMORY;
  for (const { spec } of profiles) {
    const next = memory.next.get(spec.value) ?? { next: new WeakMap(), answers: new Map() };
    memory.next.set(spec.value, next);
    memory = next;
  }
  const key = [kubeletVersion, ...profiles.map(({ name }) => name)].join();
  const contests = memory.answers.get(key) ?? findContests(profiles, kubeletVersion);
  memory.answers.set(key, contests);
  return contests;
}

function findContests(profiles: readonly Profile[], kubeletVersion: Minor): Contest[] {
  if (profiles.length < 2) return [];
  const priorities = new Map(profiles.map((profile) => [profile.name, priorityOf(profile)]));
  return settingsOfProfiles(profiles, releaseOf(kubeletVersion)).flatMap(({ name, winner, losers }) =>
    losers
      .filter(({ profile }) => profile !== winner.profile)
      .map(({ profile, value }) => ({
        setting: name,
        winner: { profile: winner.profile, value: winner.value },
        loser: { profile, value },
        isTie: priorities.get(profile) === priorities.get(winner.profile),
      })),
  );
}
