// The fields, flags and feature gates of one kubelet version.
import { own, type Json, type JsonObject } from '../values/json.ts';
import { valueAt, type Minor, type Timeline } from '../values/version.ts';
import { behavioursAt, type Behaviours } from './behaviours.ts';
import generated from './data/facts.json' with { type: 'json' };
import type { FieldType, StructType } from './field-type.ts';

export type FlagType =
  | 'bool'
  | 'int32'
  | 'int64'
  | 'level'
  | 'string'
  | 'duration'
  | 'quantity'
  | 'ip'
  | 'list'
  | 'map'
  | 'switches'
  | 'headers'
  | 'taints'
  | 'modules'
  | 'reserved-memory'
  | 'version';

/** By name; `null` marks a removal. */
type Table<T> = Readonly<Record<string, Timeline<T | null>>>;

interface Facts {
  range: { oldest: Minor; newestFromBinary: Minor; newest: Minor };
  fields: Table<FieldType>;
  defaults: Table<Json>;
  flags: Table<FlagType>;
  /** Such as `beta on` or `ga on locked`. */
  gates: Table<string>;
  gateDependencies: Table<string[]>;
  cipherSuites: Table<true>;
}

/** Made by `npm run facts`. */
export const FACTS = generated as unknown as Facts;

/** Oldest first. */
export const KNOWN_VERSIONS: readonly Minor[] = Array.from(
  { length: FACTS.range.newest - FACTS.range.oldest + 1 },
  (_, index) => FACTS.range.oldest + index,
);

/** The newest kubelet that the checks were compared with for real. */
export const DEFAULT_VERSION: Minor = FACTS.range.newestFromBinary;

export interface Gate {
  stage: string;
  default: boolean;
  locked: boolean;
}

/** What one kubelet version knows and how it behaves. */
export interface Release {
  /** The version that was asked for. */
  version: Minor;
  /** The nearest version that there are facts for. */
  known: Minor;
  fields: StructType;
  defaults: JsonObject;
  flags: Readonly<Record<string, FlagType>>;
  gates: Readonly<Record<string, Gate>>;
  gateDependencies: Readonly<Record<string, string[]>>;
  cipherSuites: string[];
  behaviours: Behaviours;
}

const releases = new Map<Minor, Release>();

export function releaseOf(version: Minor): Release {
  let release = releases.get(version);
  if (!release) releases.set(version, (release = assemble(version)));
  return release;
}

function assemble(version: Minor): Release {
  const known = Math.min(Math.max(version, FACTS.range.oldest), FACTS.range.newest);
  const gates = Object.entries(tableAt(FACTS.gates, known)).map(([name, text]) => [name, parseGate(text)] as const);
  return {
    version,
    known,
    fields: tableAt(FACTS.fields, known),
    defaults: tableAt(FACTS.defaults, known),
    flags: tableAt(FACTS.flags, known),
    gates: Object.fromEntries(gates),
    gateDependencies: tableAt(FACTS.gateDependencies, known),
    cipherSuites: Object.keys(tableAt(FACTS.cipherSuites, known)),
    behaviours: behavioursAt(version),
  };
}

function tableAt<T>(table: Table<T>, version: Minor): Record<string, T> {
  const entries: Record<string, T> = {};
  for (const name in table) {
    const value = valueAt(table[name]!, version);
    if (value !== undefined && value !== null) entries[name] = value;
  }
  return entries;
}

export function parseGate(text: string): Gate {
  const [stage = '', state, lock] = text.split(' ');
  return { stage, default: state === 'on', locked: lock !== undefined };
}

interface Lifetime {
  /** The oldest known version, if the name is older than that. */
  added: Minor;
  removed: Minor | undefined;
}

export function lifetimeOf(table: 'fields' | 'flags' | 'gates', name: string): Lifetime | undefined {
  const timeline = own<Timeline<unknown>>(FACTS[table], name);
  if (!timeline) return undefined;
  const versions = Object.keys(timeline).map(Number);
  const last = versions.at(-1)!;
  return { added: versions[0]!, removed: timeline[last] === null ? last : undefined };
}
