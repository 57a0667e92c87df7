// Builds an object that `install` creates, and gives its path in the API.
import { NAMESPACE } from '../../../core/k8s/kinds.ts';
import type { JsonObject } from '../../../core/values/json.ts';
import { MANAGED_BY } from '../../../kube/events.ts';
import type { ApiVersionOf, BodyOf, Kind } from '../../../kube/manifest.ts';

export interface Manifest extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels: Record<string, string> } & JsonObject;
}

export function clusterObject<K extends Kind>(
  apiVersion: ApiVersionOf<K>,
  kind: K,
  name: string,
  body: BodyOf<K>,
): Manifest {
  return { apiVersion, kind, metadata: { name, labels: MANAGED_BY }, ...(body as JsonObject) };
}

export function namespaced<K extends Kind>(
  apiVersion: ApiVersionOf<K>,
  kind: K,
  name: string,
  body: BodyOf<K>,
): Manifest {
  return inNamespace(NAMESPACE, clusterObject(apiVersion, kind, name, body));
}

export function inNamespace(namespace: string, manifest: Manifest): Manifest {
  const { name, ...rest } = manifest.metadata;
  return { ...manifest, metadata: { name, namespace, ...rest } };
}

/** The object's place in the API. */
export function pathOf({ apiVersion, kind, metadata: { name, namespace } }: Manifest): string {
  const group = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
  return `${group}${typeof namespace === 'string' ? `/namespaces/${namespace}` : ''}/${plural}/${name}`;
}
