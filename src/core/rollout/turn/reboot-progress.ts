// Where a node stands in a turn that reboots it.
import type { RebootStep, Turn } from '../node-state.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { isApproved, openTurn } from './turn-state.ts';

const STEPS: Readonly<Record<RebootStep, string>> = {
  signalled: 'its next boot is prepared, and it waits to be rebooted (/var/run/reboot-required)',
  rebooting: 'rebooting',
  booted: 'verifying the new boot',
  'falling-back': 'the new boot failed, so it reboots into its old kernel arguments',
};

/** The agent may reboot it, or has been asked to have it rebooted. */
export function isInRebootTurn(state: NodeState | undefined): boolean {
  return state !== undefined && openTurn(state)?.cost === 'reboot' && isApproved(state);
}

/** It has left the boot in which the change was prepared, and its turn has not ended. Its agent may not be back yet. */
export function isOnTrialBoot({ bootID }: NodeView, state: NodeState): boolean {
  const reported = state.status?.reboot;
  if (!reported || reported.turn !== openTurn(state)?.id) return false;
  return (
    reported.step === 'booted' || reported.step === 'falling-back' || (Boolean(bootID) && bootID !== reported.from)
  );
}

/** A node that somebody else reboots cannot announce that, so its Node has to show it. */
export function rebootStepOf(node: NodeView, state: NodeState | undefined): RebootStep | undefined {
  const reported = state?.status?.reboot;
  if (!reported || reported.turn !== openTurn(state)?.id) return undefined;
  if (reported.step !== 'signalled') return reported.step;
  const isSameBoot = !node.bootID || node.bootID === reported.from;
  return node.isReady && isSameBoot ? 'signalled' : 'rebooting';
}

export function describeStep(step: RebootStep, { reboot }: Turn): string {
  return step === 'signalled' && reboot?.withdrawn ? 'taking back the boot that it had prepared' : STEPS[step];
}
