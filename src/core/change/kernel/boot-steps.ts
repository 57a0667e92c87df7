// What reboot.sh has to know of a change, beside its steps.
import { HOME, MODULES_FILE, SYSCTL_FILE, UNIT_FOLDER } from '../../ensure/host-layout.ts';
import type { FileEdit } from '../files/file-edits.ts';
import type { Staged, Transaction } from '../steps.ts';

const MODE = 0o600;

/** The folders that have to be mounted while the change is made or undone. */
export function foldersOf({ files, checkpoints }: Transaction): string[] {
  const parents = [...files, ...checkpoints].map(({ path }) => path.slice(0, path.lastIndexOf('/')) || '/');
  // A unit's setting gives other characters a meaning, and no mount point of a node has them.
  const plain = parents.map((folder) => folder.replace(/\/[^/]*[^\w./-].*$/, '') || '/');
  const others = plain.filter((folder) => !folder.startsWith(`${HOME}/`));
  return [...new Set([HOME, UNIT_FOLDER, '/boot/grub', '/boot/grub2', '/boot/efi', ...others])];
}

export function bootFiles(transaction: Transaction, id: string, seconds: number): Staged {
  const folders = foldersOf(transaction);
  const lines = (list: readonly string[]): Staged[string] => ({ content: `${list.join('\n')}\n`, mode: MODE });
  const isEarly = transaction.units.length > 0 || transaction.files.some(mayBeReadEarly);
  return {
    boot: lines([`${id} ${seconds}`]),
    mounts: lines(folders),
    needs: lines(folders.map((folder) => `RequiresMountsFor=${folder}`)),
    ...(isEarly && { early: lines([]) }),
  };
}

/** By a boot, before it comes to undo the change. Only our records and the kubelet's settings are known not to be. */
function mayBeReadEarly({ path, isShared }: FileEdit): boolean {
  if (path.startsWith(`${HOME}/`)) return false;
  return isShared !== true || path === SYSCTL_FILE || path === MODULES_FILE;
}
