// Chooses the function that answers each of the webhook's routes.
import type { Provider } from '../core/profile/provider.ts';
import type { Json } from '../core/values/json.ts';
import type { Client } from '../kube/client.ts';
import { ROUTES } from './names.ts';
import { controlPlaneReviewer, reviewPod, type CallerCheck, type Reviewer } from './review.ts';

const CLUSTERS = '/apis/extensions.gardener.cloud/v1alpha1/clusters';

/** By route. Without a client, the provider's own `machine.kubeletVersion` stands for every shoot's. */
export function reviewersFor(
  provider: Provider | Error | undefined,
  client: Client | undefined,
  maySeeProfile: CallerCheck,
): Record<string, Reviewer> {
  if (provider instanceof Error) {
    const refusal = { code: 500, message: provider.message };
    return { [ROUTES.tolerations]: reviewPod, [ROUTES.controlPlane]: () => ({ edits: [], refusal }) };
  }
  const readCluster = async (name: string): Promise<Json | undefined> =>
    /^[a-z\d-]+$/.test(name) ? client?.find<Json>(`${CLUSTERS}/${name}`) : undefined;
  return {
    [ROUTES.tolerations]: reviewPod,
    ...(provider && { [ROUTES.controlPlane]: controlPlaneReviewer(provider, readCluster, maySeeProfile) }),
  };
}
