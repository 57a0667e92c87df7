// The options of `install`, which decide what its manifests hold.
import type { GardenerProvider } from '../../../core/profile/provider.ts';

export interface InstallSettings {
  image: string;
  /** The keys of further taints that the controller tolerates. */
  tolerate: string[];
  webhook: boolean;
  webhookPort: number;
  provider?: GardenerProvider | undefined;
}
