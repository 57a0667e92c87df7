// Helpers for messages: quoted values, lists, plurals and suggestions.
import type { Json, Path } from './json.ts';
import { isSecretKey, isSecretPath, maskLogin, withoutCredentials } from './redact.ts';
import { isCredentialName, withoutSecrets } from './secret-text.ts';

const LONGEST_QUOTE = 80;
const LOGIN_KEYS = ['auth', 'auths', 'env', 'environment'];

/** A user's value as it appears in a message: quoted, on one line, short, and with no credential. */
export function show(value: Json | undefined): string {
  const text = JSON.stringify(value, hideSecret) ?? 'nothing';
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE - 3)}...` : text;
}

function hideSecret(key: string, value: unknown): unknown {
  if (isSecretKey(key) || isCredentialName(key) || LOGIN_KEYS.includes(key)) return 'redacted';
  if (typeof value !== 'string') return value;
  return withoutSecrets(withoutCredentials(value.includes('://') ? maskLogin(value, () => 'redacted') : value));
}

/** As `show`, but nothing of a value that stands where secrets do. */
export function showAt(path: Path, value: Json | undefined): string {
  const isHidden = isSecretPath(path) || path.some((step) => isCredentialName(String(step)));
  return isHidden ? 'a hidden value' : show(value);
}

export function listOf(items: readonly string[], conjunction: 'and' | 'or' = 'and'): string {
  if (items.length <= 1) return items.join('');
  return `${items.slice(0, -1).join(', ')} ${conjunction} ${items.at(-1)}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The candidate that a mistyped name most likely meant, if any is close. */
export function closest(name: string, candidates: Iterable<string>): string | undefined {
  const wanted = simplify(name);
  let limit = Math.min(3, Math.max(1, Math.floor(wanted.length / 4)));
  let best: string | undefined;
  for (const candidate of candidates) {
    const known = simplify(candidate);
    if (Math.abs(known.length - wanted.length) > limit) continue;
    const distance = editDistance(wanted, known, limit);
    if (distance > limit) continue;
    best = candidate;
    limit = distance - 1;
  }
  return best;
}

/** A fix for a value that must be one of a few. */
export function chooseFrom(value: string, allowed: readonly string[]): string {
  const meant = closest(value, allowed);
  return meant === undefined ? `Use ${listOf(allowed, 'or')}.` : `Did you mean ${meant}?`;
}

function simplify(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, '');
}

/** Insertions, deletions, substitutions and swaps of neighbours. Past `limit`, it stops counting. */
function editDistance(a: string, b: string, limit: number): number {
  let older: number[] = [];
  let previous: number[] = [];
  for (let j = 0; j <= b.length; j++) previous.push(j);
  for (let i = 1; i <= a.length; i++) {
    const current = [i];
    for (let j = 1; j <= b.length; j++) {
      const substituted = previous[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const swapped = isSwap ? older[j - 2]! + 1 : Infinity;
      current.push(Math.min(previous[j]! + 1, current[j - 1]! + 1, substituted, swapped));
    }
    if (current.every((distance) => distance > limit)) return Infinity;
    [older, previous] = [previous, current];
  }
  return previous[b.length]!;
}

/** The cause in a system error, without Node.js's code and call. */
export function reasonOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return /^E[A-Z]+: ([^,]+)/.exec(message)?.[1] ?? message;
}

/** The first three, and how many more there are. */
export function fewOf(names: readonly string[]): string {
  return listOf(names.length > 3 ? [...names.slice(0, 3), `${names.length - 3} more`] : names);
}
