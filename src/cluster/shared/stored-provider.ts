// Where an installation keeps its GardenerProvider.
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import type { GardenerProvider } from '../../core/profile/provider.ts';
import { PATHS } from '../../core/rollout/names.ts';
import { isObject, parseJson } from '../../core/values/json.ts';
import type { Client } from '../../kube/client.ts';
import { MANAGED_BY } from '../../kube/events.ts';
import { PROVIDER } from '../../webhook/names.ts';

/** Where 0.1.0 kept it. */
export const PROVIDER_CONFIG_MAP_PATH = `/api/v1/namespaces/${NAMESPACE}/configmaps/${PROVIDER.name}`;

type Holder = { data?: Record<string, string> };

type ProviderSecret = {
  apiVersion: 'v1';
  kind: 'Secret';
  metadata: { name: string; namespace: string; labels: Record<string, string> };
  data: Record<string, string>;
};

export function providerSecret(text: string): ProviderSecret {
  const metadata = { name: PROVIDER.name, namespace: NAMESPACE, labels: MANAGED_BY };
  return { apiVersion: 'v1', kind: 'Secret', metadata, data: { [PROVIDER.key]: Buffer.from(text).toString('base64') } };
}

export async function providerInConfigMap(client: Client): Promise<string | undefined> {
  return (await client.find<Holder>(PROVIDER_CONFIG_MAP_PATH))?.data?.[PROVIDER.key];
}

export async function storedProvider(client: Client): Promise<GardenerProvider | undefined> {
  // In this order, since the controller may be moving it from the one to the other.
  const unmoved = await providerInConfigMap(client);
  const encoded = (await client.find<Holder>(`${PATHS.secrets}/${PROVIDER.name}`))?.data?.[PROVIDER.key];
  const provider = parseJson(encoded === undefined ? (unmoved ?? '') : Buffer.from(encoded, 'base64').toString());
  return isObject(provider) ? (provider as GardenerProvider) : undefined;
}
