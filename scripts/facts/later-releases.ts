import type { FieldType } from '../../src/core/kubelet/field-type.ts';
import { setAt, type Json } from '../../src/core/values/json.ts';
import { gateText, type GateSpec, type Snapshot } from './snapshot.ts';

/** One release of after-1.34.json: what its source changed against the release before. */
export interface Changes {
  fields: { added: Record<string, FieldType> };
  defaults: { changed: { field: string; new: Json }[] };
  flags: { removed: string[] };
  gates: { added: Record<string, GateSpec>; removed: string[]; changed: Record<string, { to: GateSpec }> };
  gateDependencies: { all: Record<string, string[]> };
}

/** These defaults hold only while a gate is on, so src/core/kubelet/defaults.ts has them. */
const GATED_DEFAULTS = ['crashLoopBackOff.maxContainerRestartPeriod', 'imagePullCredentialsVerificationPolicy'];

export function applyChanges(previous: Snapshot, changes: Changes): Snapshot {
  const next = structuredClone(previous);
  Object.assign(next.fields, changes.fields.added);
  for (const { field, new: value } of changes.defaults.changed) {
    if (!GATED_DEFAULTS.includes(field)) setAt(next.defaults, field.split('.'), value ?? undefined);
  }
  for (const flag of changes.flags.removed) delete next.flags[flag.slice(2)];
  for (const [name, gate] of Object.entries(changes.gates.added)) next.gates[name] = gateText(gate);
  for (const [name, { to }] of Object.entries(changes.gates.changed)) next.gates[name] = gateText(to);
  for (const name of changes.gates.removed) delete next.gates[name];
  next.gateDependencies = changes.gateDependencies.all;
  return next;
}
