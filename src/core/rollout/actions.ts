// What a decision can ask the controller to do.
import type { Permits } from '../k8s/drain-rules.ts';
import type { JsonObject } from '../values/json.ts';
import type { DrainTerms } from './drain-step.ts';
import type { StateSpec } from './node-state.ts';
import type { NodeState, NodeView } from './objects.ts';

export type Action =
  | { kind: 'create-state'; node: NodeView; spec: StateSpec }
  | { kind: 'write-spec'; state: NodeState; spec: StateSpec }
  | { kind: 'patch-node'; node: NodeView; patch: JsonObject }
  | { kind: 'delete-state'; state: NodeState }
  /** These have to ask the cluster before they can write. */
  | { kind: 'verify'; state: NodeState }
  | { kind: 'retest'; state: NodeState }
  /** All that comes before a turn's approval: the test pod, a look at the node's pods, and any evictions. */
  | { kind: 'drain'; state: NodeState; terms: DrainTerms }
  | { kind: 'await-pods'; state: NodeState; permits: Permits; onlyFor?: DrainTerms['onlyFor'] };
