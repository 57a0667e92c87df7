import { readKubermaticMachine } from '../platforms/kubermatic.ts';
import { readPerformanceProfile } from '../platforms/performance-profile.ts';
import { readProfile, type Profile } from '../profile/profile.ts';
import { isProviderDocument, readProvider } from '../profile/provider.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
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
