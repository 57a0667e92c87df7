import { NAMESPACE } from '../../../core/k8s/kinds.ts';
import type { JsonObject } from '../../../core/values/json.ts';
import { MANAGED_BY } from '../../../kube/events.ts';

export const CONTROLLER_NAME = 'controller';
export const AGENT_NAME = 'agent';
export const PROBE_PORT = 8080;
/** Set in the controller's pods if they serve the webhook. */
export const WEBHOOK_VARIABLE = 'SERVE_WEBHOOK';

export interface Manifest extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels: Record<string, string> } & JsonObject;
}

export function clusterObject(apiVersion: string, kind: string, name: string, body: JsonObject): Manifest {
  return { apiVersion, kind, metadata: { name, labels: MANAGED_BY }, ...body };
}

export function namespaced(apiVersion: string, kind: string, name: string, body: JsonObject): Manifest {
  return inNamespace(NAMESPACE, clusterObject(apiVersion, kind, name, body));
}

export function inNamespace(namespace: string, manifest: Manifest): Manifest {
  const { name, ...rest } = manifest.metadata;
  return { ...manifest, metadata: { name, namespace, ...rest } };
}

/** The object's place in the API. The plural of each of our kinds is regular. */
export function pathOf({ apiVersion, kind, metadata: { name, namespace } }: Manifest): string {
  const group = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return `${group}${typeof namespace === 'string' ? `/namespaces/${namespace}` : ''}/${plural}/${name}`;
}
