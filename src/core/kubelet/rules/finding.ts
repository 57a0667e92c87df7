// What a rule is given and what it reports.
import type { Code } from '../../values/codes.ts';
import { formatPath, type Path } from '../../values/json.ts';
import { chooseFrom, show } from '../../values/wording.ts';
import type { Settings } from '../settings.ts';

/** A dotted field name, a `--flag`, or a path whose keys may hold dots. */
export type Subject = string | Path;

export interface Finding {
  code: Code;
  /** The settings involved. The finding is shown at the first one that the user wrote. */
  about: Subject[];
  message: string;
  fix: string;
  warnOnly?: true;
}

export type Rule = (settings: Settings) => Iterable<Finding>;

export function finding(code: Code, about: Subject[], message: string, fix: string): Finding {
  return { code, about, message, fix };
}

export function nameOf(subject: Subject): string {
  return typeof subject === 'string' ? subject : formatPath(subject);
}

/** "X is <value>, <problem>." */
export function invalid(subject: Subject, value: string | number, problem: string, fix: string): Finding {
  return finding('invalid-value', [subject], `${nameOf(subject)} is ${show(value)}, ${problem}.`, fix);
}

export function notOneOf(subject: Subject, value: string, allowed: readonly string[]): Finding {
  return invalid(subject, value, 'which the kubelet does not know', chooseFrom(value, allowed));
}

export function needsGate(subject: Subject, gate: string, what = nameOf(subject)): Finding {
  const message = `${what} needs the feature gate ${gate}, which is off.`;
  return finding(
    'gate-required',
    [subject, ['featureGates', gate], 'featureGates'],
    message,
    `Set the gate ${gate} to true, or remove the setting.`,
  );
}
