// What differs between two revisions of a profile, fit to show. These fields are those of `diff -o json`.
import type { Release } from '../../kubelet/release.ts';
import { privatePaths } from '../../profile/private-paths.ts';
import { sameValue, settingsOfProfiles } from '../../profile/provenance.ts';
import { describeReference, referencesOf } from '../../profile/references.ts';
import { idOf } from '../../profile/resolve-references.ts';
import type { ProfileSpec } from '../../profile/schema.ts';
import { shownValue } from '../../profile/shown-value.ts';
import type { Sources } from '../../profile/sources.ts';
import { compareText, formatPath, getAt, leaves, own, sameJson } from '../../values/json.ts';
import type { Json, JsonObject, Path } from '../../values/json.ts';
import { changedLines, type ChangedLine } from './changed-lines.ts';
import type { Revision } from '../objects.ts';
import { profileOf } from './revisions.ts';
import { valuesOfCopy } from './value-copies.ts';

export interface Difference {
  setting: string;
  /** `rewritten` is a field whose text differs, though none of its settings does. `unknown` is for values that the reader may not compare. */
  change: 'added' | 'removed' | 'changed' | 'rewritten' | 'unknown';
  /** Null where there is none, or none to show. Two hidden values may look the same. */
  from: Json;
  to: Json;
  /** Of a file or unit whose text may be shown. */
  lines?: ChangedLine[];
}

type Content = Pick<Revision['data'], 'spec' | 'values'>;

interface Value {
  name: string;
  path: Path;
  raw: Json;
  shown: Json;
}

/** They are part of a revision, though no running node has them as settings. */
const OTHER_FIELDS = ['nodeSelector', 'priority', 'machine', 'bootstrap', 'openshift'];

/**
 * Sorted by setting. Without `sources`, it cannot tell which value of a Secret or ConfigMap changed.
 * A file that any of the `stored` revisions makes private stays so here.
 */
export function diffRevisions(
  from: Content,
  to: Content,
  release: Release,
  sources?: Sources,
  stored: readonly Content[] = [],
): Difference[] {
  const closed = privatePaths([from, to, ...stored].map(({ spec }) => spec));
  const [before, after] = [valuesIn(from.spec, release), valuesIn(to.spec, release)];
  const differences: Difference[] = [];
  const explained = new Set<Path[number] | undefined>();
  for (const [key, { name, path }] of new Map([...before, ...after])) {
    const [old, now] = [before.get(key), after.get(key)];
    if (old && now && sameValue(path, old.raw, now.raw, release)) continue;
    const change = old && now ? 'changed' : presenceChange(now !== undefined);
    const lines = closed.has(String(path[1])) ? undefined : linesBetween(path, old?.raw, now?.raw);
    differences.push({
      setting: name,
      change,
      from: old?.shown ?? null,
      to: now?.shown ?? null,
      ...(lines && { lines }),
    });
    explained.add(path[0]);
  }

  // Two revisions that differ must never be called the same.
  for (const field of Object.keys({ ...from.spec, ...to.spec })) {
    const [old, now] = [from, to].map(({ spec }) => getAt(spec as Json, [field]));
    if (explained.has(field) || sameJson(old, now)) continue;
    const change = old !== undefined && now !== undefined ? 'rewritten' : presenceChange(now !== undefined);
    differences.push({ setting: field, change, from: null, to: null });
  }
  return [
    ...differences.sort((a, b) => compareText(a.setting, b.setting)),
    ...referencedDifferences(from, to, sources),
  ];
}

/** Content from a Secret or ConfigMap is a reference here, and so not text. */
function linesBetween(path: Path, from: Json = '', to: Json = ''): ChangedLine[] | undefined {
  const isContent = ['files', 'units'].includes(String(path[0])) && path.at(-1) === 'content';
  if (!isContent || typeof from !== 'string' || typeof to !== 'string') return undefined;
  return changedLines(path.slice(1, -1).join('/'), from, to);
}

function presenceChange(isPresent: boolean): Difference['change'] {
  return isPresent ? 'added' : 'removed';
}

function valuesIn(spec: ProfileSpec, release: Release): Map<string, Value> {
  const settings = settingsOfProfiles([profileOf({ name: 'revision' }, spec)], release).map(
    ({ name, path, winner }): Value => ({ name, path, raw: winner.raw, shown: winner.value }),
  );
  const others = leaves(spec as JsonObject)
    .filter(([path]) => OTHER_FIELDS.includes(String(path[0])))
    .map(([path, raw]): Value => {
      // A selector holds only labels, whatever their names.
      return { name: formatPath(path), path, raw, shown: path[0] === 'nodeSelector' ? raw : shownValue(path, raw) };
    });
  return new Map([...settings, ...others].map((value) => [JSON.stringify(value.path), value]));
}

/** For the references that both revisions have. The others are differences of the spec. */
function referencedDifferences(from: Content, to: Content, sources: Sources | undefined): Difference[] {
  if (!from.values || !to.values || from.values.secret === to.values.secret) return [];
  const [before, after] = [referencesIn(from.spec), referencesIn(to.spec)];
  const shared = [...after].filter(([id]) => before.has(id));
  const [old, now] = [from.values, to.values].map(({ secret }) => sources?.Secret.get(secret));
  if (!old || !now) {
    // Revisions with the same values share a copy, so a lone reference is the one that changed.
    const change = before.size === 1 && after.size === 1 ? 'changed' : 'unknown';
    return shared.map(([, setting]) => ({ setting, change, from: null, to: null }));
  }
  const [oldValues, newValues] = [valuesOfCopy(old), valuesOfCopy(now)];
  return shared
    .filter(([id]) => own(oldValues, id) !== own(newValues, id))
    .map(([, setting]) => ({ setting, change: 'changed', from: null, to: null }));
}

function referencesIn(spec: ProfileSpec): Map<string, string> {
  return new Map(referencesOf(spec).map((reference) => [idOf(reference), describeReference(reference)]));
}
