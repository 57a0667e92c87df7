// Profiles on their way from files to a cluster.
import { contentFaults } from '../../core/check/content/live.ts';
import { gather } from '../../core/check/gather.ts';
import { COST_ANNOTATION, LAST_APPLIED } from '../../core/rollout/names.ts';
import { liveFaults, valuesWithoutEffect } from '../../core/rollout/validity.ts';
import { withValue, type Located } from '../../core/formats/located.ts';
import { DEFAULT_VERSION, KNOWN_VERSIONS } from '../../core/kubelet/release.ts';
import { readProfile, type Profile } from '../../core/profile/profile.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import { diagnose, hasErrors, startOf, tidy, type Diagnostic } from '../../core/values/diagnostic.ts';
import { clone, getAt, isObject, type JsonObject } from '../../core/values/json.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { Failure } from '../common/exit.ts';
import { countDiagnostics, printDiagnostics } from '../common/print-diagnostics.ts';
import { Reader } from '../common/read-paths.ts';
import { aboveProgress } from '../common/terminal.ts';

interface StoredProfile {
  profile: Profile;
  metadata: { name: string; labels?: Labels; annotations?: Labels };
}

/** These come with `kubectl get -o yaml`, and speak of an earlier change. */
const PASSING_ANNOTATIONS = [COST_ANNOTATION, LAST_APPLIED];

/** Kept, so that a fault that only the cluster reveals is still shown with its line. */
const reader = new Reader();

/** With 'any selector', the caller puts its own in place of the file's. */
export function readProfileFiles(paths: string[], leniency?: 'any selector'): StoredProfile[] {
  const diagnostics: Diagnostic[] = [];
  const stored: StoredProfile[] = [];
  for (const { name, parts, diagnostics: found } of reader.readAll(paths).flatMap(gather)) {
    diagnostics.push(...found);
    const documents = parts.flatMap((part) => (part.kind === 'profile' ? [part.document] : []));
    if (documents.length < Math.max(parts.length, 1) && !hasErrors(found)) {
      const message = 'Only a NodeProfile can be rolled out, and this holds something else.';
      diagnostics.push(
        diagnose('wrong-kind', startOf(name), message, 'Convert it with: nodetailor init NAME --from FILE'),
      );
    }
    for (const document of documents) stored.push(readOne(document, stored, diagnostics));
  }
  if (!hasErrors(diagnostics)) diagnostics.push(...stored.flatMap(({ profile }) => faultsOnAnyKubelet(profile)));
  reportFaults(diagnostics.filter(({ path }) => !leniency || path !== 'spec.nodeSelector'));
  return stored;
}

/** Prints the diagnostics, and fails if one is an error. */
export function reportFaults(diagnostics: readonly Diagnostic[]): void {
  const found = tidy(diagnostics);
  aboveProgress(() => printDiagnostics(found, reader, process.stderr));
  if (hasErrors(found)) throw new Failure(`the profile cannot be rolled out: ${countDiagnostics(found)}`);
}

function readOne(document: Located, earlier: readonly StoredProfile[], diagnostics: Diagnostic[]): StoredProfile {
  const found: Diagnostic[] = [];
  const { name, spec } = readProfile(document, found);
  if (!hasErrors(found) && earlier.some(({ profile }) => profile.name === name)) {
    const message = `Two profiles are named ${name}.`;
    found.push(diagnose('profile-conflict', document.at(['metadata', 'name']), message, 'Rename one.'));
  }
  const metadata: StoredProfile['metadata'] = { name };
  for (const field of ['labels', 'annotations'] as const) {
    const map = getAt(document.value, ['metadata', field]) ?? undefined;
    if (map === undefined) continue;
    if (isObject(map) && Object.values(map).every((value) => typeof value === 'string')) {
      const lasting = Object.entries(map as Labels).filter(([key]) => !PASSING_ANNOTATIONS.includes(key));
      metadata[field] = Object.fromEntries(lasting);
    } else {
      const message = `metadata.${field} must be a map of text.`;
      found.push(diagnose('wrong-type', document.at(['metadata', field]), message, 'Quote each value.'));
    }
  }
  diagnostics.push(...found);
  return { profile: { name, spec: withValue(spec, clone(spec.value as JsonObject) as ProfileSpec) }, metadata };
}

/** A typing mistake is worth reporting before the cluster is asked for its versions. */
function faultsOnAnyKubelet(profile: Profile): Diagnostic[] {
  return [
    ...liveFaults(profile, [DEFAULT_VERSION, ...KNOWN_VERSIONS]),
    ...valuesWithoutEffect(profile),
    ...contentFaults(profile),
  ];
}
