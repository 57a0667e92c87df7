// Judges a pool's sysctls, modules, mirrors, files, units and containerd settings by the rules for a profile's.
import { itemsAt, redirect, TEXT_START, within, withValue, type Located } from '../formats/located.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { embeddedToml, textAt, type EmbeddedText } from '../platforms/pool-embedded.ts';
import { assemble, type Placed } from '../platforms/pool-fields.ts';
import { placeholderIn } from '../platforms/pool-placeholders.ts';
import type { Pool, Skipped } from '../platforms/pool.ts';
import { readProfile, type Profile } from '../profile/profile.ts';
import { asWarning, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, type Json, type JsonObject } from '../values/json.ts';
import { withImpliedVersion, type Layer } from './containerd.ts';
import { reportAt } from './content/embedded.ts';

/** These say what a profile can hold or nodetailor can write, which binds no platform. */
const ONLY_FOR_PROFILES = [
  'file-conflict',
  'cannot-express',
  'left-out',
  'needs-attention',
  'unusable-drop-in',
  'inline-password',
  'duplicate-entry',
];
/** A profile may not do these, but a platform may. */
const PLATFORM_MAY = ['cleartext-credential', 'stops-node-service', 'missing-setting'];

export function asPlatformFaults(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  return diagnostics
    .filter(({ code }) => !ONLY_FOR_PROFILES.includes(code))
    .map((diagnostic) => (PLATFORM_MAY.includes(diagnostic.code) ? asWarning(diagnostic) : diagnostic));
}

/** The pool's other parts as a profile, without containerd's settings and the files and units that are `skipped`. */
export function poolProfile(pool: Pool, skipped: Skipped[], diagnostics: Diagnostic[]): Profile | undefined {
  const { spec } = pool;
  if (!spec) return undefined;
  const parts = Object.keys(spec.value).flatMap((field): Placed[] => {
    if (field === 'containerd') return [];
    if (field !== 'files' && field !== 'units') return [[[field], within(spec, [field])]];
    return readableItems(pool, spec, field, skipped).map((item, index) => [[field, index], item]);
  });
  return parts.length > 0 ? profileOf(assemble(spec, parts), diagnostics) : undefined;
}

function profileOf(spec: Located<JsonObject>, diagnostics: Diagnostic[]): Profile {
  const value = { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name: 'pool' }, spec: spec.value };
  return readProfile(
    redirect<Json>(value, (path) => [spec, path[0] === 'spec' ? path.slice(1) : []]),
    diagnostics,
  );
}

function readableItems(pool: Pool, spec: Located<JsonObject>, field: string, skipped: Skipped[]): Located[] {
  return itemsAt(spec, [field]).filter((item) => {
    const problem = whyUnreadable(pool, field, item);
    const name = getAt(item.value, ['path']) ?? getAt(item.value, ['name']);
    if (problem) skipped.push({ at: item.at([]), reason: `${typeof name === 'string' ? name : field} ${problem}` });
    return problem === undefined;
  });
}

function whyUnreadable(pool: Pool, field: string, item: Located): string | undefined {
  const mayBeTemplate = pool.fillsPlaceholders && !pool.hasLiteralFiles;
  if (mayBeTemplate && placeholderIn(JSON.stringify(item.value), 'text')) return 'holds a placeholder';
  // One faulty item would take its whole list out of a profile.
  const { spec } = profileOf(assemble(item, [[[field, 0], item]]), []);
  return Object.hasOwn(spec.value, field) ? undefined : 'has a name or form that nodetailor does not read';
}

/** Fragments that are merged into the platform's own configuration, whose version they may leave unsaid. */
export function containerdFragments(pool: Pool, skipped: Skipped[], diagnostics: Diagnostic[]): Layer[] {
  const inSpec = pool.spec && textAt(pool.spec, ['containerd', 'config']);
  const texts: EmbeddedText[] = [...(pool.containerd ?? []), ...(inSpec ? [inSpec] : [])];
  return texts.flatMap((embedded): Layer[] => {
    const faults: Diagnostic[] = [];
    const document = embeddedToml(embedded, faults);
    if (faults.length > 0 && pool.fillsPlaceholders && placeholderIn(embedded.text)) {
      skipped.push({ at: embedded.at(TEXT_START), reason: "containerd's settings hold a placeholder" });
      return [];
    }
    diagnostics.push(...faults);
    if (!document) return [];
    const implied = { version: 2, ...withImpliedVersion(document.value) };
    const config = document.value.version === undefined ? implied : document.value;
    const report: Layer['report'] = (fault, path) => reportAt(document.at(path), fault);
    return [{ config, text: embedded.text, options: { isPartial: true }, report }];
  });
}

/** What the document says of the machine. */
export function poolMachine({ spec }: Pool): Located<JsonObject> | undefined {
  const machine = spec?.value.machine;
  return spec && isObject(machine) ? withValue(within(spec, ['machine']), machine) : undefined;
}
