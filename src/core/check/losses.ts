// What a profile asks for and a new machine would not get, whatever the target.
import { BOOTSTRAP_GAPS } from '../ensure/bootstrap-flags.ts';
import type { Gap } from '../ensure/node-config.ts';
import { RESERVE } from '../ensure/reserve.ts';
import type { Skipped } from '../platforms/pool.ts';
import type { Profile } from '../profile/profile.ts';
import { describeReference, referencesOf } from '../profile/references.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Outcome } from './check-profile.ts';

export function reportGap({ name, message, origin, fix }: Gap, allowed: readonly string[]): Diagnostic {
  if (allowed.includes(name)) {
    return asWarning(diagnose('cannot-express', origin, message, 'It is left out: arrange it in another way.'));
  }
  const remedy = fix ?? BOOTSTRAP_GAPS.get(name) ?? 'Remove it';
  return diagnose(
    'cannot-express',
    origin,
    message,
    `${remedy}, or accept the loss with render --allow-missing ${name}.`,
  );
}

/** The gaps that `check` reports, since no target can close them. Only those of `bootstrap` are errors. */
export function reportGaps({ config }: Outcome): Diagnostic[] {
  const certain = config.gaps.filter(({ dependsOnTarget, name }) => !dependsOnTarget && name !== 'secrets');
  return certain.map((gap) => {
    const diagnostic = reportGap(gap, []);
    return BOOTSTRAP_GAPS.has(gap.name) ? diagnostic : asWarning(diagnostic);
  });
}

/** A profile for mixed sizes rightly names none, so its figures are unchecked and not wrong. */
export function unsizedReservations({ config }: Outcome): Skipped[] {
  return config.gaps
    .filter(({ name }) => name === RESERVE)
    .map(({ origin, message }) => ({ at: origin, reason: message }));
}

/** Only a cluster has the values of Secrets and ConfigMaps. */
export function unseenValues({ spec }: Profile): Skipped[] {
  return referencesOf(spec.value).map((reference) => ({
    at: spec.at(reference.path),
    reason: `${describeReference(reference)} is not known here`,
  }));
}

/**
 * A value that its own profile leaves without effect is an error. Among several profiles it stays a warning,
 * since one may be meant to overrule another.
 */
export function withOwnLossesAsErrors(outcome: Outcome, profileCount: number): Diagnostic[] {
  if (profileCount > 1) return outcome.diagnostics;
  const lost = new Set(outcome.config.diagnostics.filter(isLeftOut));
  return [...outcome.diagnostics.filter((found) => !lost.has(found)), ...ownLosses(outcome)];
}

/** An error for each value that would have no effect, given the outcome of one profile. */
export function ownLosses({ config }: Outcome): Diagnostic[] {
  return config.diagnostics
    .filter(isLeftOut)
    .map((found) => diagnose('ignored-value', found, found.message, found.fix));
}

/** A sysctl that the kubelet resets stays a warning: it does hold from the boot until the kubelet starts. */
function isLeftOut({ code, path }: Diagnostic): boolean {
  return code === 'left-out' && !/\bsysctls\b/.test(path);
}
