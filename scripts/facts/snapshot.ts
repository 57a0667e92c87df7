import type { FieldType } from '../../src/core/kubelet/field-type.ts';
import type { JsonObject } from '../../src/core/values/json.ts';

/** Everything about one kubelet release, by name. */
export interface Snapshot {
  fields: Record<string, FieldType>;
  defaults: JsonObject;
  flags: Record<string, string>;
  gates: Record<string, string>;
  gateDependencies: Record<string, string[]>;
  cipherSuites: Record<string, boolean>;
}

export interface GateSpec {
  stage: string;
  default: boolean;
  locked: boolean;
}

export function gateText(gate: GateSpec): string {
  return `${gate.stage.toLowerCase()} ${gate.default ? 'on' : 'off'}${gate.locked ? ' locked' : ''}`;
}
