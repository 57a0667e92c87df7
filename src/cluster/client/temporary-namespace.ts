// A namespace for the pods of one command. It carries an expiry, so that a later command can remove it after a kill.
import { randomBytes } from 'node:crypto';
import { formatLabels, type Labels } from '../../core/k8s/selector.ts';
import { componentLabels, EXPIRY_ANNOTATION } from '../../core/rollout/names.ts';
import type { Metadata } from '../../core/rollout/objects.ts';
import { formatTime, parseTime } from '../../core/values/time.ts';
import { ApiError, unless, type Client } from '../../kube/client.ts';

export const NAMESPACES = '/api/v1/namespaces';

type Component = 'probe' | 'pressure';

interface NamespaceSettings {
  component: Component;
  labels: Labels;
  /** The service account that its pods name. */
  account: string;
  /** The longest that the command can need it. */
  lifeMs: number;
}

export class TemporaryNamespace {
  readonly namespace: string;
  readonly path: string;
  /** False until it is asked for, and once the API server has refused it. */
  mayExist = false;

  constructor(
    protected readonly client: Client,
    prefix: string,
  ) {
    // Named here and not by the server, so that it can be deleted even if the answer to its creation is lost.
    this.namespace = `${prefix}-${randomBytes(4).toString('hex')}`;
    this.path = `${NAMESPACES}/${this.namespace}`;
  }

  async create({ component, labels, account, lifeMs }: NamespaceSettings): Promise<void> {
    const metadata = {
      name: this.namespace,
      labels: { ...componentLabels(component), ...labels },
      annotations: { [EXPIRY_ANNOTATION]: formatTime(Date.now() + lifeMs) },
    };
    this.mayExist = true;
    try {
      await this.client.create(NAMESPACES, { metadata });
    } catch (error) {
      if (error instanceof ApiError && error.status < 500) this.mayExist = false;
      throw error;
    }
    // The default account comes a moment later, and a pod is refused without one.
    await this.client.create(`${this.path}/serviceaccounts`, { metadata: { name: account } });
  }
}

/** Those that are not being deleted already. None, for an account that may not list namespaces. */
export async function listTemporaryNamespaces(client: Client, component: Component): Promise<Metadata[]> {
  const labelSelector = formatLabels(componentLabels(component));
  const namespaces = await unless(403, client.list<{ metadata: Metadata }>(NAMESPACES, { labelSelector }));
  return (namespaces ?? []).map(({ metadata }) => metadata).filter(({ deletionTimestamp }) => !deletionTimestamp);
}

/** A namespace with no expiry, or with one that cannot be read, never expires. */
export function hasExpired({ annotations }: Metadata): boolean {
  const expiry = parseTime(annotations?.[EXPIRY_ANNOTATION]);
  return expiry > 0 && expiry < Date.now();
}
