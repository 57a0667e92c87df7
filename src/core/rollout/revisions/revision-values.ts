// Which values of Secrets and ConfigMaps a profile's newest revision should have.
import { contentFaults } from '../../check/content/live.ts';
import type { Profile } from '../../profile/profile.ts';
import { hasReferences, referencesOf } from '../../profile/references.ts';
import { readValues, withValues } from '../../profile/resolve-references.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import type { Sources } from '../../profile/sources.ts';
import { diagnose, errorsIn, type Diagnostic } from '../../values/diagnostic.ts';
import { isHolding, requestedHold } from './held-values.ts';
import { REREAD_ANNOTATION } from '../names.ts';
import type { ProfileObject, Revision, RevisionValues } from '../objects.ts';
import { nextNumber, profileOf, specHash } from './revisions.ts';
import { copiesOf, copyName, LARGEST_COPY, textOfCopy, textOfValues, type Copy } from './value-copies.ts';

export type Fault = Pick<Diagnostic, 'path' | 'message' | 'fix'>;

export interface WantedValues {
  /** Absent if the profile refers to nothing, or there are faults. */
  values?: RevisionValues | undefined;
  /** What has to be created before a revision can name it. */
  copy?: Copy | undefined;
  /** The newest revision has them. */
  areStored: boolean;
  faults: Fault[];
}

/** What the Secrets and ConfigMaps hold now. `name` is that of its copy, and empty if there are faults. */
interface Present {
  name: string;
  copy?: Copy;
  faults: Diagnostic[];
}

export const NO_VALUES: WantedValues = { areStored: true, faults: [] };

/** For a spec that has passed its schema. Without `sources`, it goes by what the controller has reported. */
export function wantedValues(
  profile: ProfileObject,
  history: readonly Revision[],
  sources: Sources | undefined,
): WantedValues {
  if (!hasReferences(profile.spec ?? {})) return NO_VALUES;
  if (!sources) return reportedValues(profile, history);
  const { name, copy, faults } = presentValues(profile, history, sources);
  const newest = history.at(-1);

  const target = requestedHold(profile, history);
  if (target?.data.values) {
    const { secret } = target.data.values;
    if (!sources.Secret.has(secret)) return { areStored: false, faults: [lostValues(target)] };
    return { values: { secret, ...(name !== secret && { insteadOf: name }) }, copy, areStored: false, faults: [] };
  }
  const stored = newest?.data.values;
  if (stored && isHolding(profile, newest) && sources.Secret.has(stored.secret)) {
    if (faults.length > 0 || (name === stored.insteadOf && !copy)) return { ...NO_VALUES, values: stored };
  }
  if (faults.length > 0) return { areStored: false, faults };
  // A hold that ends needs a revision even if the values are the same, or it would begin again.
  const areStored = stored?.secret === name && stored.insteadOf === undefined;
  return { values: { secret: name }, copy, areStored, faults };
}

/** What keeps a profile's references from being resolved, with their positions. */
export function referenceFaults(profile: Profile, sources: Sources): Diagnostic[] {
  if (!hasReferences(profile.spec.value)) return [];
  const faults: Diagnostic[] = [];
  const values = readValues(profile, sources, faults);
  if (faults.length > 0) return faults;
  if (new TextEncoder().encode(textOfValues(values)).length > LARGEST_COPY) {
    const message = 'The values that the profile refers to come to more than the 1 MiB that a Secret can hold.';
    return [diagnose('input-limit', profile.spec.at([]), message, 'Split the profile.')];
  }
  return errorsIn(contentFaults(withValues(profile, values)));
}

function presentValues(profile: ProfileObject, history: readonly Revision[], sources: Sources): Present {
  const { metadata, spec = {} } = profile;
  const { text, faults } = readOnce(metadata.name, spec, sources);
  // Values that were once stored are spared the rules on content, as a spec is.
  const stored = history.flatMap(copiesOf).findLast((name) => text && textOfCopy(sources.Secret.get(name)) === text);
  if (stored !== undefined) return { name: stored, faults: [] };
  if (text === undefined || faults.length > 0) return { name: '', faults };
  const name = copyName(profile, nextNumber(profile, history));
  return { name, copy: { name, text }, faults };
}

interface Reading {
  /** Absent if a reference cannot be resolved. */
  text: string | undefined;
  faults: Diagnostic[];
}

const readings = new WeakMap<ProfileSpec, Reading & { objects: unknown[] }>();

/** The controller asks on every pass, so the answer is remembered until one of the objects changes. */
function readOnce(name: string, spec: ProfileSpec, sources: Sources): Reading {
  const objects = referencesOf(spec).map((reference) => sources[reference.kind].get(reference.name));
  const known = readings.get(spec);
  if (known?.objects.every((object, index) => object === objects[index])) return known;
  const profile = profileOf({ name }, spec);
  const missing: Diagnostic[] = [];
  const values = readValues(profile, sources, missing);
  const reading = {
    text: missing.length === 0 ? textOfValues(values) : undefined,
    faults: referenceFaults(profile, sources),
  };
  readings.set(spec, { ...reading, objects });
  return reading;
}

function lostValues({ revision }: Revision): Fault {
  const message = `The values of revision ${revision} are no longer stored, so no rollback can go there.`;
  return { path: 'spec', message, fix: 'Put them back into their Secrets and ConfigMaps, and apply the profile.' };
}

function reportedValues(profile: ProfileObject, history: readonly Revision[]): WantedValues {
  const { metadata, spec = {}, status } = profile;
  const newest = history.at(-1);
  const stored = newest?.data.values;
  const target = requestedHold(profile, history);
  const isAnswered = status?.references?.reread === metadata.annotations?.[REREAD_ANNOTATION];
  const isAboutThis = isAnswered && status?.observedGeneration === metadata.generation;
  const faults = isAboutThis ? (status?.references?.faults ?? []) : [];
  if (target) return { values: { secret: target.data.values?.secret ?? '' }, areStored: false, faults };

  const unknown = { secret: copyName(profile, nextNumber(profile, history)) };
  if (!newest || !stored || specHash(newest.data.spec) !== specHash(spec)) {
    return { values: unknown, areStored: false, faults };
  }
  if (stored.insteadOf !== undefined && !isHolding(profile, newest)) {
    return { values: stored.insteadOf ? { secret: stored.insteadOf } : unknown, areStored: false, faults };
  }
  // The status may arrive before the revision that it speaks of.
  return { values: stored, areStored: isAnswered && (status?.revision ?? 0) <= newest.revision, faults };
}
