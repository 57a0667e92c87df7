// Recognises an installation that came from the Helm chart, which only Helm may change.
import type { DaemonSet, Deployment } from 'kubernetes-types/apps/v1.js';
import { WEBHOOK_VARIABLE } from '../shared/names.ts';
import type { InstallSettings } from './manifests/settings.ts';

export interface HelmRelease {
  /** Absent if a tool such as Argo CD rendered the chart itself. */
  name: string | undefined;
  namespace: string | undefined;
  settings: Partial<InstallSettings>;
}

export type Workload = Deployment | DaemonSet;

export function helmReleaseOf(workloads: readonly (Workload | undefined)[]): HelmRelease | undefined {
  const owned = workloads.find((each) => each?.metadata?.labels?.['app.kubernetes.io/managed-by'] === 'Helm');
  if (!owned) return undefined;
  const annotations = owned.metadata?.annotations ?? {};
  const { image, env = [] } = owned.spec?.template.spec?.containers[0] ?? {};
  return {
    name: annotations['meta.helm.sh/release-name'],
    namespace: annotations['meta.helm.sh/release-namespace'],
    settings: { ...(image && { image }), webhook: env.some(({ name }) => name === WEBHOOK_VARIABLE) },
  };
}
