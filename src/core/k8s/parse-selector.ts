// Reads a label selector as kubectl's -l takes it.
import type { LabelSelector } from './selector.ts';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;
const PRESENCE = /^(!?)\s*([\w./-]+)$/;
const EQUALITY = /^([\w./-]+)\s*(==?|!=)\s*([\w.-]*)$/;
const MEMBERSHIP = /^([\w./-]+)\s+(in|notin)\s*\(([\w\s.,-]*)\)$/;

/** `undefined` for what a LabelSelector cannot say, such as `cores>4`. */
export function parseSelector(text: string): LabelSelector | undefined {
  const matchExpressions: Requirement[] = [];
  for (const part of text.trim() === '' ? [] : text.split(COMMA_OUTSIDE_BRACKETS)) {
    const requirement = parseRequirement(part.trim());
    if (!requirement) return undefined;
    matchExpressions.push(requirement);
  }
  return matchExpressions.length > 0 ? { matchExpressions } : {};
}

function parseRequirement(text: string): Requirement | undefined {
  const [, not, name] = PRESENCE.exec(text) ?? [];
  if (name !== undefined) return { key: name, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, list = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (key === undefined) return undefined;
  const values = list.split(',').map((value) => value.trim());
  return { key, operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In', values };
}
