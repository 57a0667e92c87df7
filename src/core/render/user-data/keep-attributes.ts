// Commands by which a file that cloud-init replaces gets its mode and owner back, since write_files always sets both.
import type { NodeFile } from '../../ensure/node-config.ts';

const NOTES = 'umask 077; notes=${NODETAILOR_ROOT:-}/run/nodetailor-attributes; n=0';
const NOTE = `${NOTES}; for file; do n=$((n+1)); [ ! -f "$file" ] || stat -L -c "%u:%g %a" "$file" >"$notes-$n"; done`;
const PUT_BACK = [
  `${NOTES}; for file; do n=$((n+1)); [ -f "$notes-$n" ] || continue`,
  'read -r owner mode <"$notes-$n"; chown "$owner" "$file" && chmod "$mode" "$file" && rm "$notes-$n" || exit; done',
].join('; ');

/** `before` is for bootcmd, which runs ahead of write_files, and `after` for runcmd. */
export function keepAttributes(files: readonly NodeFile[]): { before: string[][]; after: string[][] } {
  const paths = files.filter((file) => file.isModeGiven === false && !file.keepExisting).map(({ path }) => path);
  const command = (script: string): string[][] => (paths.length > 0 ? [['sh', '-c', script, 'sh', ...paths]] : []);
  return { before: command(NOTE), after: command(PUT_BACK) };
}
