// The Secrets and ConfigMaps that profiles can refer to, and the revisions' copies of their values.
import type { SourceKind } from '../../core/profile/references.ts';
import { sourceObjectOf, type SourceFields, type SourceObject, type Sources } from '../../core/profile/sources.ts';
import { PATHS } from '../../core/rollout/names.ts';
import { unless, type Client, type Query } from '../../kube/client.ts';
import { Informer, type Listener } from '../../kube/informer.ts';
import { PROVIDER, SECRET_NAME } from '../../webhook/names.ts';
import { CODE_LABEL } from './names.ts';

interface Versioned {
  metadata: { name: string; resourceVersion: string };
}

export type StoredSource = Versioned & SourceFields;
type SourceInformer = Informer<StoredSource, Versioned & SourceObject>;

/** The webhook's key and the provider are never fetched, nor are the programs' bundles and Helm's releases. */
const OTHER_SECRETS = {
  fieldSelector: `metadata.name!=${SECRET_NAME},metadata.name!=${PROVIDER.name},type!=helm.sh/release.v1`,
};
const OTHER_CONFIG_MAPS = { labelSelector: `app.kubernetes.io/managed-by!=nodetailor,${CODE_LABEL}!=true` };

export class SourceCache {
  readonly secrets: SourceInformer;
  private readonly configMaps: SourceInformer;

  constructor(client: Client) {
    this.secrets = informerOf(client, 'Secret', PATHS.secrets, OTHER_SECRETS);
    this.configMaps = informerOf(client, 'ConfigMap', PATHS.configMaps, OTHER_CONFIG_MAPS);
  }

  /** `undefined` until both kinds are loaded. */
  get sources(): Sources | undefined {
    const { secrets, configMaps } = this;
    return secrets.isLoaded && configMaps.isLoaded ? { Secret: secrets.items, ConfigMap: configMaps.items } : undefined;
  }

  async load(): Promise<void> {
    await this.secrets.load();
    await this.configMaps.load();
  }

  /** Whoever only applies profiles need not read Secrets. */
  async loadIfAllowed(): Promise<void> {
    await unless(403, this.load());
  }

  async follow(listener: Listener): Promise<void> {
    if (this.sources) await Promise.all([this.secrets.follow(listener), this.configMaps.follow(listener)]);
  }
}

function informerOf(client: Client, kind: SourceKind, path: string, query: Query): SourceInformer {
  const trim = ({ metadata: { name, resourceVersion }, ...fields }: StoredSource): Versioned & SourceObject => ({
    metadata: { name, resourceVersion },
    ...sourceObjectOf(kind, fields),
  });
  return new Informer(client, { path, query, trim });
}
