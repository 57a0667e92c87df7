// Writes a file so that at no moment can anyone read it whom its mode and owner shut out.
import { chmodSync, chownSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { Attributes } from '../core/change/files/file-edits.ts';

export function writePrivately(place: string, content: string, attributes: Attributes, flush = false): void {
  rmSync(place, { force: true });
  writeFileSync(place, content, { mode: 0o600, flag: 'wx', flush });
  setAttributes(place, attributes);
}

export function writeDurably(place: string, content: string, attributes: Attributes): void {
  writePrivately(place, content, attributes, true);
}

/** The owner comes first, because a new owner clears the setuid bit. */
export function setAttributes(place: string, { mode, account }: Attributes): void {
  const { uid, gid } = statSync(place);
  if (account && (account.uid !== uid || account.gid !== gid)) chownSync(place, account.uid, account.gid);
  chmodSync(place, mode);
}
