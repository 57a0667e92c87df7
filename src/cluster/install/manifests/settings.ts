// The options of `install`, which decide what its manifests hold.
import type { LabelSelector } from '../../../core/k8s/selector.ts';
import type { GardenerProvider } from '../../../core/profile/provider.ts';
import type { PolicyVersion } from '../../shared/policy-api.ts';

/** What adds tolerations to pods. `both` is the step between the first two, for tools that only apply manifests. */
export const ADMISSIONS = ['webhook', 'policy', 'both', 'none'] as const;
export type Admission = (typeof ADMISSIONS)[number];

export interface InstallSettings {
  image: string;
  /** The keys of further taints that the controller tolerates. */
  tolerate: string[];
  /** The nodes that it runs on only for want of others. */
  avoid?: LabelSelector[];
  /** The webhook unless given. */
  admission?: Admission;
  /** It follows the cluster, and is not remembered. */
  policyVersion?: PolicyVersion;
  /** False rules out every webhook, but not the policy. */
  webhook: boolean;
  webhookPort: number;
  provider?: GardenerProvider | undefined;
}

export function hasPolicy({ admission }: InstallSettings): boolean {
  return admission === 'policy' || admission === 'both';
}

export function hasPodWebhook({ webhook, admission = 'webhook' }: InstallSettings): boolean {
  return webhook && (admission === 'webhook' || admission === 'both');
}

/** No policy can do a Gardener provider's work. */
export function servesWebhook(settings: InstallSettings): boolean {
  return hasPodWebhook(settings) || (settings.webhook && settings.provider !== undefined);
}
