// The part of a node's report that remembers each setting: how it stands, what was there before, and when it changed.
import * as z from 'zod';
import type { Release } from '../../kubelet/release.ts';
import type { Profile } from '../../profile/profile.ts';
import { sameValue, settingsOfProfiles, type Setting } from '../../profile/provenance.ts';
import { clone, own, parseJson, sameJson, sortKeys, type Json, type JsonObject } from '../../values/json.ts';

/** A NodeState exists once for each node, and has to fit into etcd. What is left out shows as unknown. */
const MOST_SETTINGS = 2000;
const LONGEST_VALUE = 2000;

const json = z.custom<Json>().optional();
const entrySchema = z.object({
  state: z.enum(['in-effect', 'drifted', 'set-aside', 'no-effect', 'unknown']),
  /** What the node has in place of the profile's value. */
  value: json,
  /** Null if the node had none, and absent if that is not known. */
  original: json,
  /** The original is the profile's value. */
  isAsFound: z.boolean().optional(),
  changedAt: z.string().optional(),
});
const recordSchema = z.object({
  /** The configuration that the states are about. Absent if the node could not be read at the last look. */
  hash: z.string().optional(),
  /** As text, because a patch would drop the nulls. */
  settings: z.string(),
});

export type ValueEntry = z.infer<typeof entrySchema>;
export type ValueReading = Omit<ValueEntry, 'changedAt'>;
export type Readings = ReadonlyMap<string, ValueReading>;

export interface ValueRecord {
  hash: string | undefined;
  entries: Record<string, ValueEntry>;
}

/** What an agent knows of a turn that it has just committed. */
export interface Commit {
  /** The names of the settings that the profiles now ask something else of. */
  revised: ReadonlySet<string>;
  /** The same settings, read just before. Absent if the turn was interrupted, and may have committed earlier. */
  before: Readings | undefined;
}

export interface Look {
  hash: string;
  /** Absent if the node could not be read. */
  readings: Readings | undefined;
  commit?: Commit | undefined;
  at: string;
}

/** An empty record for the report of an older agent, or a damaged one. */
export function readValueRecord(report: JsonObject | undefined): ValueRecord {
  const stored = recordSchema.safeParse(report?.values).data;
  const entries = stored && z.record(z.string(), entrySchema).safeParse(parseJson(stored.settings)).data;
  return entries ? { hash: stored.hash, entries } : { hash: undefined, entries: {} };
}

/** Goes under `values` in a report. The same node gives the same text, so that a look alone causes no write. */
export function storeValueRecord({ hash, entries }: ValueRecord): JsonObject {
  const kept = Object.fromEntries(Object.entries(entries).slice(0, MOST_SETTINGS));
  return { ...(hash !== undefined && { hash }), settings: JSON.stringify(sortKeys(clone(kept as JsonObject))) };
}

/** A time is noted only for a change that the agent made or saw, and is never guessed. */
export function nextValueRecord(earlier: ValueRecord, { hash, readings, commit, at }: Look): ValueRecord {
  const isCommitted = (name: string): boolean =>
    commit !== undefined && commit.revised.has(name) && commit.before?.get(name)?.state !== 'in-effect';

  if (!readings) {
    const entries = { ...earlier.entries };
    for (const name of [...(commit?.revised ?? [])].filter(isCommitted)) {
      entries[name] = { state: 'unknown', changedAt: at };
    }
    return { hash: undefined, entries };
  }
  const entries: ValueRecord['entries'] = {};
  for (const [name, reading] of readings) {
    const known = own(earlier.entries, name);
    const [value, original] = [short(reading.value), short(reading.original)];
    const wasSeenToChange =
      known !== undefined &&
      ![known.state, reading.state].includes('unknown') &&
      !commit?.revised.has(name) &&
      !sameJson(known.value, value);
    const isChanged = wasSeenToChange || (isCommitted(name) && reading.state !== 'no-effect');
    entries[name] = { ...reading, value, original, changedAt: isChanged ? at : known?.changedAt };
  }
  return { hash, entries };
}

function short(value: Json | undefined): Json | undefined {
  return JSON.stringify(value ?? null).length > LONGEST_VALUE ? '(too long to show)' : value;
}

/** The profiles hold their Secrets' values, so a new value under the same reference counts. */
export function revisedSettings(before: readonly Profile[], after: readonly Profile[], release: Release): Set<string> {
  const earlier = new Map(settingsOfProfiles(before, release).map((each) => [each.name, wantedBy(before, each)]));
  const revised = settingsOfProfiles(after, release).filter((each) => {
    const old = earlier.get(each.name);
    return old === undefined || !sameValue(each.path, old, wantedBy(after, each), release);
  });
  return new Set(revised.map(({ name }) => name));
}

function wantedBy(profiles: readonly Profile[], { path: [field, name, part], winner }: Setting): Json {
  if (field !== 'files' || part !== 'content') return winner.raw;
  const files = profiles.find((profile) => profile.name === winner.profile)?.spec.value.files;
  return files?.find(({ path }) => path === name)?.content ?? winner.raw;
}
