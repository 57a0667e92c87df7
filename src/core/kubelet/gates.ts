// Says which feature gates are on, and checks those that the user sets.
import { diagnose, asWarning, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { asObject, isObject, own, type Json } from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import type { Release } from './release.ts';
import { unknownName } from './unknown-names.ts';

/** The gates that switch every gate of a stage at once. */
const STAGE_GATES: Readonly<Record<string, string>> = { alpha: 'AllAlpha', beta: 'AllBeta' };

/** Whether a gate is on, given the `featureGates` map. Callers name only stable features once their gate has gone. */
export function isGateOn(name: string, chosen: Json | undefined, release: Release): boolean {
  const gate = own(release.gates, name);
  if (!gate) return true;
  if (!isObject(chosen)) return gate.default;
  const ownChoice = gate.locked ? undefined : own(chosen, name);
  const stageGate = STAGE_GATES[gate.stage];
  const stageChoice = stageGate === undefined ? undefined : chosen[stageGate];
  return (ownChoice ?? stageChoice ?? gate.default) === true;
}

/** Finds the gates that this release lacks, or has locked to the other value. */
export function checkGateChoices(
  chosen: Json | undefined,
  positionOf: (gate: string) => Position,
  release: Release,
): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  for (const [name, value] of Object.entries(asObject(chosen))) {
    const gate = own(release.gates, name);
    if (value === null) continue;
    if (!gate) {
      diagnostics.push(unknownName({ table: 'gates', name, at: positionOf(name) }, release));
    } else if (gate.locked && value !== gate.default) {
      const message = `In ${formatVersion(release.known)} the feature gate ${name} is locked to ${gate.default}.`;
      const locked = diagnose('locked-gate', positionOf(name), message, 'Remove it.');
      diagnostics.push(release.version < release.known ? asWarning(locked) : locked);
    }
  }
  return diagnostics;
}
