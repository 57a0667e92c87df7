// The files that give kernel arguments to the boot loader.
import { GRUB_DEFAULTS_FILE, SET_ARGUMENTS } from '../ensure/host-layout.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { shellWord, withSettings } from '../ensure/script.ts';
import setArgumentsScript from '../ensure/scripts/set-kernel-arguments.sh';

export { SET_ARGUMENTS };
/** The script makes this once the boot loader has the arguments. */
export const REBOOT_NEEDED = '/run/nodetailor/reboot-needed';

/** For the targets that have no way of their own to set kernel arguments. */
export function bootLoaderFiles({ kernelArguments }: NodeConfig): NodeFile[] {
  if (!kernelArguments) return [];
  const { words, origin } = kernelArguments;
  const line = words.join(' ');
  const grubDefaults = `GRUB_CMDLINE_LINUX="\${GRUB_CMDLINE_LINUX:-} "${shellWord(line)}\n`;
  return [
    { path: GRUB_DEFAULTS_FILE, mode: 0o644, content: grubDefaults, origin },
    { path: SET_ARGUMENTS, mode: 0o700, content: withSettings(setArgumentsScript, { ARGUMENTS: line }), origin },
  ];
}
