// The collections that a rollout rests on, for the controller and for the commands that show its work.
import { hasReferences } from '../../core/profile/references.ts';
import { forDecisions } from '../../core/rollout/decision-view.ts';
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

/** How much of each NodeState is kept. The agents' reports are most of its size, and their plans most of the rest. */
type Detail = 'with reports' | 'without reports' | 'for decisions';

const TRIMS: Record<Detail, (state: NodeState) => NodeState> = {
  'with reports': (state) => state,
  'without reports': withoutReport,
  'for decisions': (state) => forDecisions(withoutReport(state)),
};

export class FleetCache {
  readonly profiles: Informer<ProfileObject, ProfileObject>;
  readonly revisions: Informer<Revision, Revision>;
  readonly nodes: Informer<NodeObject, NodeView>;
  readonly states: Informer<NodeState, NodeState>;
  readonly sourceCache: SourceCache;

  constructor(client: Client, detail: Detail = 'without reports') {
    // Whole, since a revision's author is read from `managedFields`.
    this.profiles = new Informer(client, { path: PATHS.profiles, trim: (profile: ProfileObject) => profile });
    this.revisions = new RevisionCache(client);
    this.nodes = new Informer(client, { path: PATHS.nodes, trim: viewOf });
    const trim = (state: NodeState): NodeState => withPlainMetadata(TRIMS[detail](state));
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
