// The command as the user typed it: the package also installs as a kubectl plugin.
import { basename } from 'node:path';

const IS_PLUGIN = basename(process.argv[1] ?? '') === 'kubectl-nodetailor';

export const COMMAND_NAME = IS_PLUGIN ? 'kubectl nodetailor' : 'nodetailor';

/** A hint follows a colon, a quote or an indent. Elsewhere the word names the product, or its namespace. */
const HINT =
  /(?<=: |"|^ +)nodetailor(?= (?:apply|check|delete|diff|install|pause|plan|resume|rollback|status|uninstall)\b)/gm;

export function withCommandAsTyped(text: string): string {
  return IS_PLUGIN ? text.replace(HINT, COMMAND_NAME) : text;
}
