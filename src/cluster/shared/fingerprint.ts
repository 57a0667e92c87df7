// A public name for a text that may hold a password.
import { scryptSync } from 'node:crypto';

/** The same text always gives the same manifests. scrypt makes it costly to test guesses against the name. */
export function fingerprintOf(text: string): string {
  return scryptSync(text, 'nodetailor', 12).toString('hex');
}
