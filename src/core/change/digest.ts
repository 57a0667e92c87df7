// How content is told apart. restore.sh works out the same digests with sha256sum.
import { createHash } from 'node:crypto';
import type { Entry } from './facts.ts';

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** Only files and links have one. */
export function digestOfEntry(entry: Entry | undefined): string | undefined {
  return entry?.digest ?? (entry?.kind === 'file' ? digestOf(entry.content) : undefined);
}
