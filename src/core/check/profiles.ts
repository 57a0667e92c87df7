// Reads the profiles among a set of inputs.
import { readKubermaticMachine } from '../platforms/kubermatic.ts';
import { readPerformanceProfile } from '../platforms/openshift/performance-profile.ts';
import { readProfile, type Profile } from '../profile/profile.ts';
import { isProviderDocument } from '../profile/provider-kind.ts';
import { readProvider } from '../profile/provider.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Part } from './gather.ts';

export function isProfilePart({ kind }: Part): boolean {
  return kind === 'profile' || kind === 'performance-profile' || kind === 'kubermatic-machine';
}

/** Every part that is a profile, or stands for one. */
export function profilesOf(parts: readonly Part[], diagnostics: Diagnostic[]): Profile[] {
  const cluster = parts.flatMap((part) => (part.kind === 'openshift-object' ? [part.document] : []));
  return parts.flatMap((part) => {
    if (part.kind === 'profile' && isProviderDocument(part.document)) {
      return [readProvider(part.document, diagnostics).profile];
    }
    if (part.kind === 'profile') return [readProfile(part.document, diagnostics)];
    if (part.kind === 'performance-profile') return [readPerformanceProfile(part.document, cluster, diagnostics)];
    return part.kind === 'kubermatic-machine' ? [readKubermaticMachine(part.document, diagnostics)] : [];
  });
}

/** Of two profiles with one name, only one can be stored or rendered. Names may repeat between scopes. */
export function repeatedNames(
  profiles: readonly Profile[],
  scopeOf: (profile: Profile) => string = () => '',
): Diagnostic[] {
  if (profiles.length < 2) return [];
  const seen = new Set<string>();
  const diagnostics: Diagnostic[] = [];
  for (const profile of profiles) {
    const { name, spec } = profile;
    const key = `${scopeOf(profile)}\n${name}`;
    if (seen.has(key)) {
      diagnostics.push(diagnose('duplicate-entry', spec.at([]), `Two profiles are named ${name}.`, 'Rename one.'));
    }
    seen.add(key);
  }
  return diagnostics;
}
