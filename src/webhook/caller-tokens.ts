// Tells the API server from other callers. It sends no credentials by default, so the proof is a token in the path.
import { randomBytes } from 'node:crypto';
import { digestOf } from '../core/change/digest.ts';
import { ROUTES } from './names.ts';

/** A Service's path takes only lower-case names, and a shorter token could be guessed. */
const TOKEN = /^[a-z\d]{32,63}$/;
const PREFIX = `${ROUTES.controlPlane}/`;

export function isToken(text: string): boolean {
  return TOKEN.test(text);
}

export function newTokenPath(): string {
  return PREFIX + randomBytes(24).toString('hex');
}

export function tokenInPath(path: string): string | undefined {
  return path.startsWith(PREFIX) ? path.slice(PREFIX.length) : undefined;
}

export class CallerTokens {
  /** By digest, so that the time of a look-up says nothing about a token. */
  private readonly expiries = new Map<string, number>();

  /** `graceMs` is how long a replaced token still counts, for API servers that have not read the new one. */
  constructor(private readonly graceMs: number) {}

  replaceWith(tokens: readonly string[]): void {
    const now = Date.now();
    for (const [digest, expiry] of this.expiries) {
      if (expiry <= now) this.expiries.delete(digest);
      else this.expiries.set(digest, Math.min(expiry, now + this.graceMs));
    }
    for (const token of tokens) this.expiries.set(digestOf(token), Infinity);
  }

  accepts(token: string): boolean {
    return (this.expiries.get(digestOf(token)) ?? 0) > Date.now();
  }
}
