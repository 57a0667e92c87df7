// What a node's boot loader allows: whether it can try a boot, and which kernel arguments are ours.
import { HOME } from '../../ensure/host-layout.ts';
import type { HostFacts } from '../facts.ts';

type Facts = Pick<HostFacts, 'platform'>;

export const BOOT_SCRIPT = `${HOME}/boot.sh`;

/** Why this node cannot try a boot with `wanted` as our arguments, if it cannot. */
export function rebootRefusal({ platform }: Facts, wanted: readonly string[] = []): string | undefined {
  const boot = platform?.boot;
  if (!boot) return 'This node has not reported its boot loader, so a reboot cannot be planned yet.';
  if (boot.refusal !== undefined) return `This node cannot try a boot: ${boot.refusal}.`;
  const { length } = wanted.join(' ');
  if (boot.room === undefined || length <= Math.max(boot.room, 0)) return undefined;
  return `The kernel arguments have ${length} characters, and this node's boot loader has room for ${Math.max(boot.room, 0)}.`;
}

/** Our arguments at the next ordinary boot. */
export function keptArguments({ platform }: Facts): string[] {
  return platform?.boot?.kept ?? [];
}

/** Our arguments before any live change: those that `render` gave the machine. */
export function foundArguments({ platform }: Facts): string[] {
  return platform?.boot?.found ?? [];
}
