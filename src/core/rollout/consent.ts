// The highest cost that someone has agreed to, and the annotation in which a confirmed plan leaves it.
import { COST_ANNOTATION } from './names.ts';
import type { Cost } from './node-state.ts';
import type { ProfileObject } from './objects.ts';
import { specHash } from './revisions.ts';
import type { Rollout } from './rollouts.ts';
import { COSTS, costsMore } from './settings.ts';

export interface Confirmation {
  cost: Cost;
  /** The tags of the nodes that the plan showed with no drain. */
  spared: ReadonlySet<string>;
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
function tagOf(node: string): string {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(node)) hash = Math.imul(hash ^ byte, 0x01000193);
  return (hash >>> 0).toString(36);
}

/** The annotation is `SUBJECT:COST`, and for a drain may go on with `:REVISION:TAG,TAG`. */
export function confirmationOf(profile: Subject, revision: number): Confirmation | undefined {
  const [subject, word, planned, tags] = profile.metadata.annotations?.[COST_ANNOTATION]?.split(':') ?? [];
  const cost = COSTS.find((each) => each === word);
  if (!cost || subject !== subjectOf(profile)) return undefined;
  // A spec that comes back is at least two revisions on. One may have been stored while the plan was on the screen.
  if (planned && revision > Number(planned) + 1) return undefined;
  return { cost, spared: new Set(tags ? tags.split(',') : []) };
}

/** `profile` is as it will be stored. A plan of the same spec with less left to do takes no earlier consent away. */
export function formatConfirmation(profile: Subject, revision: number, nodes: readonly ShownNode[]): string {
  const earlier = confirmationOf(profile, revision);
  const costs = new Set([earlier?.cost, ...nodes.map((node) => node.cost)]);
  const cost = COSTS.findLast((each) => costs.has(each)) ?? 'none';
  if (cost !== 'drain') return `${subjectOf(profile)}:${cost}`;

  const spared = new Set(earlier?.spared);
  for (const node of nodes) {
    if (node.cost === 'drain') spared.delete(tagOf(node.name));
  }
  for (const node of nodes) {
    const keepsEarlier = node.cost === undefined && earlier?.cost === 'drain';
    if (node.cost !== 'drain' && !keepsEarlier) spared.add(tagOf(node.name));
  }
  return `${subjectOf(profile)}:${cost}:${revision}:${[...spared].join()}`;
}

/** A restart leaves pods running, so only the plan of a rollout that is under way rules one out. */
export function limitOf({ settings, confirmation, isGood }: Rollout, node: string): Cost {
  if (settings.consentsToDrain) return 'drain';
  if (!confirmation) return 'restart';
  const { cost, spared } = confirmation;
  if (cost === 'drain') return spared.size > 0 && spared.has(tagOf(node)) ? 'restart' : 'drain';
  return isGood ? 'restart' : cost;
}

/** Nothing tells which profile's part of a change causes its cost, so each of them has to agree. */
export function withholding(governing: readonly Rollout[], node: string, cost: Cost): Rollout[] {
  return governing.filter((rollout) => costsMore(cost, limitOf(rollout, node)));
}

/** How to give the consent that these lack. With none, the node's profiles are gone. */
export function howToConsent(rollouts: readonly Rollout[], cost: Cost): string {
  if (rollouts.length === 0) return 'No profile is left to consent, so drain the node with kubectl drain';
  const ways = rollouts.map(({ name, isDeleting, isRollback }) => {
    let confirm = `apply ${name} with nodetailor apply`;
    if (isDeleting) confirm = `run nodetailor delete ${name}`;
    else if (isRollback) confirm = `run nodetailor rollback ${name}`;
    return `${confirm} and confirm the plan${cost === 'drain' ? `, or write rollout.drain: Auto in ${name}` : ''}`;
  });
  return `To allow it, ${ways.join('; and ')}`;
}
