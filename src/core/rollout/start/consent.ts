// The annotation in which a confirmed plan records the costs that it showed.
import { hasReferences } from '../../profile/references.ts';
import { COST_ANNOTATION } from '../names.ts';
import type { Cost } from '../node-state.ts';
import type { ProfileObject } from '../objects.ts';
import { specHash } from '../revisions/revisions.ts';
import { COSTS, costsMore } from '../settings.ts';

export interface Confirmation {
  cost: Cost;
  /** The tags of the nodes that the plan showed with no drain. */
  spared: ReadonlySet<string>;
  /** In a plan with reboots, the tags of the nodes that it showed with only a drain. */
  onlyDrained: ReadonlySet<string>;
}

/** One node of a plan. `cost` is absent if the plan leaves it as it is. */
export interface ShownNode {
  name: string;
  cost: Cost | undefined;
}

type Subject = Pick<ProfileObject, 'spec'> & { metadata: Partial<ProfileObject['metadata']> };

/** A deletion is a change of its own, which the plan of the spec did not show. */
function subjectOf({ metadata, spec = {} }: Subject): string {
  return `${metadata.deletionTimestamp === undefined ? '' : 'delete-'}${specHash(spec)}`;
}

/** 32-bit FNV-1a, since the names of 5,000 nodes would not fit in an annotation. A collision only withholds consent. */
export function tagOf(node: string): string {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(node)) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(36);
}

/** The annotation is `SUBJECT:COST`. It may go on with `:REVISION`, for a drain with `:TAG,TAG`, and for a reboot with a second such list. */
export function confirmationOf(profile: Subject, revision: number): Confirmation | undefined {
  const [subject, word, planned, spared, onlyDrained] =
    profile.metadata.annotations?.[COST_ANNOTATION]?.split(':') ?? [];
  const cost = COSTS.find((each) => each === word);
  if (!cost || subject !== subjectOf(profile)) return undefined;
  // A spec that comes back is at least two revisions on. One may have been stored while the plan was on the screen.
  // But where values count too, the very next one may be a change that no plan has shown.
  const margin = hasReferences(profile.spec ?? {}) ? 0 : 1;
  if (planned && revision > Number(planned) + margin) return undefined;
  return { cost, spared: tagsIn(spared), onlyDrained: tagsIn(onlyDrained) };
}

function tagsIn(list: string | undefined): Set<string> {
  return new Set(list ? list.split(',') : []);
}

/** What the plan showed for one node. Any cost below a drain counts as a restart. */
export function shownFor({ cost, spared, onlyDrained }: Confirmation, node: string): Cost {
  if (!costsMore(cost, 'restart')) return cost;
  const tag = spared.size + onlyDrained.size > 0 ? tagOf(node) : '';
  if (spared.has(tag)) return 'restart';
  return onlyDrained.has(tag) ? 'drain' : cost;
}

/** `profile` is as it will be stored. A plan of the same spec with less left to do takes no earlier consent away. */
export function formatConfirmation(profile: Subject, revision: number, nodes: readonly ShownNode[]): string {
  const earlier = confirmationOf(profile, revision);
  const costs = new Set([earlier?.cost, ...nodes.map((node) => node.cost)]);
  const cost = COSTS.findLast((each) => costs.has(each)) ?? 'none';
  const confirmed = `${subjectOf(profile)}:${cost}`;
  if (!costsMore(cost, 'restart')) return hasReferences(profile.spec ?? {}) ? `${confirmed}:${revision}` : confirmed;

  const spared = tagsBelow('drain', earlier, nodes);
  const lists = [[...spared]];
  if (cost === 'reboot') lists.push([...tagsBelow('reboot', earlier, nodes)].filter((tag) => !spared.has(tag)));
  return `${confirmed}:${revision}:${lists.map((tags) => tags.join()).join(':')}`;
}

/** The tags of the nodes that have no consent for `level`. */
function tagsBelow(level: Cost, earlier: Confirmation | undefined, nodes: readonly ShownNode[]): Set<string> {
  const reaches = (cost: Cost | undefined): boolean => cost !== undefined && !costsMore(level, cost);
  const tags = new Set([...(earlier?.spared ?? []), ...(level === 'reboot' ? (earlier?.onlyDrained ?? []) : [])]);
  for (const node of nodes) {
    if (reaches(node.cost)) tags.delete(tagOf(node.name));
  }
  for (const node of nodes) {
    const keepsEarlier = node.cost === undefined && reaches(earlier?.cost);
    if (!reaches(node.cost) && !keepsEarlier) tags.add(tagOf(node.name));
  }
  return tags;
}
