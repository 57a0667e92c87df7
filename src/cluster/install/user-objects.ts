// The Secrets and ConfigMaps that users keep in nodetailor's namespace, and how to leave the namespace to them.
import { isOwnObject } from '../../core/profile/reference-rules.ts';
import type { SourceKind } from '../../core/profile/references.ts';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { COPY_LABEL, PATHS } from '../../core/rollout/names.ts';
import type { Metadata } from '../../core/rollout/objects.ts';
import { withQuery, type Client } from '../../kube/client.ts';
import { CONTROLLER_NAME, VALUES_PATHS } from '../shared/names.ts';
import { NAMESPACE_PATH } from '../shared/removal-access.ts';
import { removeUnused } from './install.ts';
import { pathOf, type Manifest } from './manifests/common.ts';

/** Kubernetes, OpenShift and Istio put these into every namespace. */
const IN_EVERY_NAMESPACE = ['kube-root-ca.crt', 'openshift-service-ca.crt', 'istio-ca-root-cert'];
const OF_ACCOUNT = 'kubernetes.io/service-account.name';

/** Each as `KIND/NAME`. None if the namespace is being deleted anyway. */
export async function findUserObjects(client: Client): Promise<string[]> {
  const namespace = await client.find<{ metadata: Metadata }>(NAMESPACE_PATH);
  if (!namespace || namespace.metadata.deletionTimestamp) return [];
  const namesOf = async (kind: SourceKind, path: string): Promise<string[]> => {
    const objects = await client.list<{ metadata: Metadata }>(path);
    return objects.filter(({ metadata }) => isUsers(kind, metadata)).map(({ metadata }) => `${kind}/${metadata.name}`);
  };
  return [...(await namesOf('Secret', PATHS.secrets)), ...(await namesOf('ConfigMap', PATHS.configMaps))];
}

function isUsers(kind: SourceKind, { name, annotations = {} }: Metadata): boolean {
  return !isOwnObject(kind, name) && !IN_EVERY_NAMESPACE.includes(name) && !(OF_ACCOUNT in annotations);
}

/** Does what deleting the namespace would do, to our objects only. */
export async function vacateNamespace(client: Client, manifests: readonly Manifest[]): Promise<void> {
  const paths = [
    ...manifests.map(pathOf).filter((path) => path.includes(`/namespaces/${NAMESPACE}/`)),
    ...Object.values(VALUES_PATHS),
    withQuery(PATHS.secrets, { labelSelector: COPY_LABEL }),
    `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/${CONTROLLER_NAME}`,
    `${NAMESPACE_PATH}/events`,
  ];
  for (const path of paths) await client.delete(path);
  await removeUnused(client, []);

  const ours = manifests.find((manifest) => pathOf(manifest) === NAMESPACE_PATH)?.metadata;
  const removing = (keys: unknown): object => Object.fromEntries(Object.keys(keys ?? {}).map((key) => [key, null]));
  const metadata = { labels: removing(ours?.labels), annotations: removing(ours?.annotations) };
  await client.merge(NAMESPACE_PATH, { metadata });
}
