// Puts nodetailor's own parts in a cluster.
import { PATHS } from '../../core/rollout/names.ts';
import type { Metadata } from '../../core/rollout/objects.ts';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { clone, getAt, isObject, parseJson, setAt, type Json, type JsonObject } from '../../core/values/json.ts';
import { unless, type Client } from '../../kube/client.ts';
import { until } from '../../kube/retry.ts';
import { newTokenPath } from '../../webhook/caller-tokens.ts';
import { REGISTRATIONS, REGISTRATIONS_PATH, SECRET_NAME } from '../../webhook/names.ts';
import { AGENT_NAME, CONTROLLER_NAME, STANDBY_NAME } from '../shared/names.ts';
import { helmReleaseOf, type HelmRelease, type Workload } from './helm-release.ts';
import { pathOf, type Manifest } from './manifests/common.ts';
import { optionalParts, SETTINGS_ANNOTATION, type InstallSettings } from './manifests/installation.ts';
import { NAMESPACE_PATH } from '../shared/removal-access.ts';
import { storedProvider } from '../shared/stored-provider.ts';

export { NAMESPACE_PATH };
export const CONTROLLER_PATH = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments/${CONTROLLER_NAME}`;
export const AGENTS_PATH = `/apis/apps/v1/namespaces/${NAMESPACE}/daemonsets/${AGENT_NAME}`;
export const STANDBY_PATH = `/apis/apps/v1/namespaces/${NAMESPACE}/daemonsets/${STANDBY_NAME}`;
export const OURS = { labelSelector: 'app.kubernetes.io/managed-by=nodetailor' };

const DEFINITIONS_WAIT_MS = 30_000;

interface Deployment {
  metadata: Metadata;
  status?: { observedGeneration?: number; replicas?: number; updatedReplicas?: number; availableReplicas?: number };
}

export interface Presence {
  /** Those of the last `install`, if there was one. */
  settings: Partial<InstallSettings>;
  isComplete: boolean;
  helmRelease?: HelmRelease | undefined;
}

export async function findInstallation(client: Client): Promise<Presence> {
  const parts = [CONTROLLER_PATH, AGENTS_PATH, `${PATHS.profiles}?limit=1`, `${PATHS.states}?limit=1`];
  const [namespace, ...found] = await Promise.all(
    [NAMESPACE_PATH, ...parts].map((path) => client.find<{ metadata: Metadata }>(path)),
  );
  // Whoever only applies profiles need not read Secrets.
  const provider = await unless(403, storedProvider(client));
  const helmRelease = helmReleaseOf(found.slice(0, 2) as (Workload | undefined)[]);
  const recorded = helmRelease?.settings ?? objectIn(namespace?.metadata.annotations?.[SETTINGS_ANNOTATION]);
  return { settings: { ...recorded, provider }, helmRelease, isComplete: found.every((part) => part !== undefined) };
}

/** Returns the kinds that this cluster is too old for. */
export async function applyManifests(client: Client, manifests: readonly Manifest[]): Promise<string[]> {
  const unknown: string[] = [];
  for (const manifest of manifests) {
    const applying = client.apply(pathOf(manifest), manifest);
    const mayBeUnknown = manifest.kind.startsWith('ValidatingAdmissionPolicy');
    if ((await (mayBeUnknown ? unless(404, applying) : applying)) === undefined) unknown.push(manifest.kind);
  }
  const areServed = async (): Promise<boolean> =>
    (await findInstallation(client)).isComplete && (await client.find(`${PATHS.revisions}?limit=1`)) !== undefined;
  await until(areServed, DEFINITIONS_WAIT_MS);
  return unknown;
}

/** Whether a controller runs, and none of an earlier installation. */
export async function isControllerUp(client: Client): Promise<boolean> {
  const deployment = await client.find<Deployment>(CONTROLLER_PATH);
  const { observedGeneration, replicas, updatedReplicas, availableReplicas = 0 } = deployment?.status ?? {};
  return (
    observedGeneration === deployment?.metadata.generation && replicas === updatedReplicas && availableReplicas > 0
  );
}

/** A new one starts with the running controller's certificate, or it would fail requests until that had been added. */
export async function register(client: Client, registrations: readonly Manifest[]): Promise<void> {
  for (const registration of registrations) {
    const path = pathOf(registration);
    if (!(await client.find(path))) {
      const secret = await client.get<Json>(`${NAMESPACE_PATH}/secrets/${SECRET_NAME}`);
      const trusting = clone(registration);
      const clientConfig = getAt(trusting, ['webhooks', 0, 'clientConfig']) as JsonObject;
      setAt(clientConfig, ['caBundle'], getAt(secret, ['data', 'tls.crt']));
      if (registration.metadata.name === REGISTRATIONS.gardener) {
        setAt(clientConfig, ['service', 'path'], newTokenPath());
      }
      await unless(409, client.create(REGISTRATIONS_PATH, trusting));
    }
    await client.apply(path, registration);
  }
}

/** The optional parts that `manifests` does not have. */
export function unwantedParts(manifests: readonly Manifest[]): Manifest[] {
  // The controller makes the webhook's Secret itself.
  const isWanted = (part: Manifest): boolean =>
    part.metadata.name === SECRET_NAME
      ? manifests.some(isRegistration)
      : manifests.some((each) => isSameObject(each, part));
  return optionalParts().filter((part) => !isWanted(part));
}

/** One object can have a path in each version of its API. */
function isSameObject(one: Manifest, other: Manifest): boolean {
  return pathOf({ ...one, apiVersion: other.apiVersion }) === pathOf(other);
}

export function isRegistration({ kind }: Manifest): boolean {
  return kind === 'MutatingWebhookConfiguration';
}

export async function removeUnused(client: Client, manifests: readonly Manifest[]): Promise<void> {
  for (const part of unwantedParts(manifests)) await client.delete(pathOf(part));
  const collection = `${NAMESPACE_PATH}/configmaps`;
  for (const { metadata } of await client.list<{ metadata: Metadata }>(collection, OURS)) {
    const isInUse = manifests.some((manifest) => manifest.metadata.name === metadata.name);
    if (!isInUse && metadata.name.startsWith('nodetailor-code-')) await client.delete(`${collection}/${metadata.name}`);
  }
}

function objectIn(json = ''): object | undefined {
  const value = parseJson(json);
  return isObject(value) ? value : undefined;
}
