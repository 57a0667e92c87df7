// The options of `install`, which decide what its manifests hold.
import type { LabelSelector } from '../../../core/k8s/selector.ts';
import type { GardenerProvider } from '../../../core/profile/provider.ts';

export interface InstallSettings {
  image: string;
  /** The keys of further taints that the controller tolerates. */
  tolerate: string[];
  /** The nodes that it runs on only for want of others. */
  avoid?: LabelSelector[];
  webhook: boolean;
  webhookPort: number;
  provider?: GardenerProvider | undefined;
}
