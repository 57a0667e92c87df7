// Which of two profiles wins, and the error for two that cannot be told apart.
import { describePosition, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { Profile } from './profile.ts';

export interface Side {
  name: string;
  at: Position;
}

export function priorityOf(profile: Profile): number {
  return profile.spec.value.priority ?? 0;
}

/** It names what they disagree on, and never a value. */
export function conflict(earlier: Side, later: Side, subject: string): Diagnostic {
  const message = `${later.name} and ${earlier.name} (${describePosition(earlier.at)}) have the same priority but disagree on ${subject}.`;
  return diagnose('profile-conflict', later.at, message, 'Make them agree, or give one a higher priority.');
}
