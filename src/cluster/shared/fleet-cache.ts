// The collections that a rollout rests on, for the controller and for the commands that show its work.
import { hasReferences } from '../../core/profile/references.ts';
import { PATHS } from '../../core/rollout/names.ts';
import { viewOf } from '../../core/rollout/objects.ts';
import type {
  Fleet,
  Metadata,
  NodeObject,
  NodeState,
  NodeView,
  ProfileObject,
  Revision,
} from '../../core/rollout/objects.ts';
import { unless, type Client } from '../../kube/client.ts';
import { Informer, type Listener } from '../../kube/informer.ts';
import { RevisionCache } from './revision-cache.ts';
import { SourceCache } from './source-cache.ts';

export class FleetCache {
  readonly profiles: Informer<ProfileObject, ProfileObject>;
  readonly revisions: Informer<Revision, Revision>;
  readonly nodes: Informer<NodeObject, NodeView>;
  readonly states: Informer<NodeState, NodeState>;
  readonly sourceCache: SourceCache;

  /** The agents' reports are most of a NodeState's size, and only `plan` and `inspect` read them. */
  constructor(client: Client, reports?: 'with reports') {
    this.profiles = new Informer(client, { path: PATHS.profiles, trim: withPlainMetadata });
    this.revisions = new RevisionCache(client);
    this.nodes = new Informer(client, { path: PATHS.nodes, trim: viewOf });
    const trim = (state: NodeState): NodeState => withPlainMetadata(reports ? state : withoutReport(state));
    this.states = new Informer(client, { path: PATHS.states, trim });
    this.sourceCache = new SourceCache(client);
  }

  get fleet(): Fleet {
    const { profiles, revisions, nodes, states, sourceCache } = this;
    return {
      profiles: profiles.items,
      revisions: revisions.items,
      nodes: nodes.items,
      states: states.items,
      sources: sourceCache.sources,
    };
  }

  /** False in a cluster without nodetailor, where only the nodes are loaded. */
  async load(): Promise<boolean> {
    const ours = [this.profiles, this.revisions, this.states];
    const loadOurs = async (): Promise<true> => {
      for (const informer of ours) await informer.load();
      return true;
    };
    const isInstalled = await unless(404, loadOurs());
    const profiles = [...this.profiles.items.values()];
    if (profiles.some(({ spec = {} }) => hasReferences(spec))) await this.sourceCache.loadIfAllowed();
    // Last, so that a state whose node is not here really has none.
    await this.nodes.load();
    return isInstalled ?? false;
  }

  async follow(listener: Listener): Promise<void> {
    const caches = [this.profiles, this.revisions, this.nodes, this.states, this.sourceCache];
    await Promise.all(caches.map((each) => each.follow(listener)));
  }
}

function withPlainMetadata<T extends { metadata: Metadata }>(object: T): T {
  const { managedFields: _managedFields, ...metadata } = object.metadata as Metadata & { managedFields?: unknown };
  return { ...object, metadata };
}

function withoutReport(state: NodeState): NodeState {
  if (!state.status) return state;
  const { report: _report, ...status } = state.status;
  return { ...state, status };
}
