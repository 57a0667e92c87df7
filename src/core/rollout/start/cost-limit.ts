// The highest cost that a rollout has consent for on a node, and how to give more.
import { shownFor } from './consent.ts';
import type { Cost } from '../node-state.ts';
import type { Rollout } from '../rollouts.ts';
import { costsMore } from '../settings.ts';

/** A restart leaves pods running, so only the plan of a rollout that is under way rules one out. */
function limitOf({ settings, confirmation, isGood }: Rollout, node: string): Cost {
  if (settings.consentsToDrain) return 'drain';
  if (!confirmation) return 'restart';
  const shown = shownFor(confirmation, node);
  return isGood && shown === 'none' ? 'restart' : shown;
}

/** `rollout.reboot` is the consent to a reboot. While a rollout is under way, its plan can still rule one out. */
function rulesOutReboot({ confirmation, isGood }: Rollout, node: string): boolean {
  return confirmation !== undefined && !isGood && shownFor(confirmation, node) !== 'reboot';
}

/** Nothing tells which profile's part of a change causes its cost, so each of them has to agree. */
export function withholding(governing: readonly Rollout[], node: string, cost: Cost): Rollout[] {
  if (cost === 'reboot') return governing.filter((rollout) => rulesOutReboot(rollout, node));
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
