// The lines in which two versions of a file or unit differ, fit to show.
import { diffArrays } from 'diff';
import { isSecretFile, secretLines } from '../../values/secret-lines.ts';

/** These fields are those of `diff -o json`. */
export interface ChangedLine {
  change: 'added' | 'removed';
  /** From 1, in the version that has the line. */
  line: number;
  /** Null if it may hold a secret. */
  text: string | null;
}

/** More would not be read, and finding them takes quadratic time. */
const MOST_CHANGED_LINES = 500;

/** `undefined` if the whole file may be a secret, or too many lines changed. */
export function changedLines(path: string, from: string, to: string): ChangedLine[] | undefined {
  if (isSecretFile(path, from) || isSecretFile(path, to)) return undefined;
  const [before, after] = [linesOf(from), linesOf(to)];
  const parts = diffArrays(before, after, { maxEditLength: MOST_CHANGED_LINES });
  if (!parts) return undefined;

  const removed = { isSecret: secretLines(before), read: 0 };
  const added = { isSecret: secretLines(after), read: 0 };
  const changed: ChangedLine[] = [];
  for (const part of parts) {
    if (part.added || part.removed) {
      const [change, side] = part.added ? (['added', added] as const) : (['removed', removed] as const);
      part.value.forEach((text, offset) => {
        const index = side.read + offset;
        changed.push({ change, line: index + 1, text: side.isSecret[index] ? null : text.replace(/\r?\n$/, '') });
      });
    }
    if (!part.added) removed.read += part.count;
    if (!part.removed) added.read += part.count;
  }
  return changed;
}

/** With their line breaks, so that a change of those alone shows too. */
function linesOf(text: string): string[] {
  return text === '' ? [] : text.split(/(?<=\n)/);
}
