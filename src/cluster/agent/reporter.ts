// Makes the agent's report, and carries what it remembers of each setting over from the last one.
import type { HostFacts } from '../../core/change/facts.ts';
import { releaseOf } from '../../core/kubelet/release.ts';
import type { Profile } from '../../core/profile/profile.ts';
import { settingsOfProfiles } from '../../core/profile/provenance.ts';
import type { Configuration } from '../../core/rollout/node-state.ts';
import { reportOf } from '../../core/rollout/report/report.ts';
import { ValueReader } from '../../core/rollout/report/value-readings.ts';
import {
  nextValueRecord,
  readValueRecord,
  revisedSettings,
  storeValueRecord,
  type Commit,
  type Readings,
} from '../../core/rollout/report/value-record.ts';
import type { JsonObject } from '../../core/values/json.ts';

export interface Profiles {
  configuration: Configuration;
  profiles: Profile[];
}

/** To be called before the change. Without `isFirstTry`, the node may have it already. */
export function commitOf(from: Profiles | undefined, to: Profiles, facts: HostFacts, isFirstTry: boolean): Commit {
  return {
    revised: revisedSettings(from?.profiles ?? [], to.profiles, releaseOf(facts.machine.kubeletVersion)),
    before: isFirstTry ? read(to.profiles, facts)?.readings : undefined,
  };
}

/** `has` is what the node has committed. Without `facts`, only what cannot be found out again is left. */
export function nextReport(
  earlier: JsonObject | undefined,
  has: Profiles | undefined,
  facts: HostFacts | undefined,
  commit?: Commit,
): JsonObject | undefined {
  if (!has || has.profiles.length === 0) return facts && reportOf(facts);
  const { readings, files } = (facts && read(has.profiles, facts)) ?? {};
  const look = { hash: has.configuration.hash, readings, commit, at: new Date().toISOString() };
  const values = storeValueRecord(nextValueRecord(readValueRecord(earlier), look));
  return { ...(facts && reportOf(facts, files)), values };
}

/** What is only for people to read must never keep a node from being changed or repaired. */
function read(
  profiles: readonly Profile[],
  facts: HostFacts,
): { readings: Readings; files: ValueReader['files'] } | undefined {
  try {
    const reader = new ValueReader(profiles, facts);
    const settings = settingsOfProfiles(profiles, releaseOf(facts.machine.kubeletVersion));
    return { readings: new Map(settings.map((each) => [each.name, reader.read(each)])), files: reader.files };
  } catch (error) {
    console.log(`Cannot read which values are in effect: ${(error as Error).message}`);
    return undefined;
  }
}
