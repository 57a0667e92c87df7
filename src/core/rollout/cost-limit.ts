// The highest cost that a rollout has consent for on a node, and how to give more.
import { tagOf } from './consent.ts';
import type { Cost } from './node-state.ts';
import type { Rollout } from './rollouts.ts';
import { costsMore } from './settings.ts';

/** A restart leaves pods running, so only the plan of a rollout that is under way rules one out. */
function limitOf({ settings, confirmation, isGood }: Rollout, node: string): Cost {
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
