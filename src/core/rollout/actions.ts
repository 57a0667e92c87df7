// What a decision can ask the controller to do.
import type { Permits } from '../k8s/drain-rules.ts';
import type { JsonObject } from '../values/json.ts';
import type { DrainTerms } from './turn/drain-step.ts';
import type { StateSpec } from './node-state.ts';
import type { NodeState, NodeView } from './objects.ts';
import type { PodWait } from './waits/awaited-pods.ts';

export type Action =
  | { kind: 'create-state'; node: NodeView; spec: StateSpec }
  | { kind: 'write-spec'; state: NodeState; spec: StateSpec }
  /** The rollout does not depend on a patch that is optional, so a denial of it is no fault. */
  | { kind: 'patch-node'; node: NodeView; patch: JsonObject; isOptional?: true }
  | { kind: 'delete-state'; state: NodeState }
  /** These have to ask the cluster before they can write. */
  | { kind: 'verify'; state: NodeState }
  | { kind: 'retest'; state: NodeState }
  /** All that comes before a turn's approval: the test pod, a look at the node's pods, and any evictions. */
  | { kind: 'drain'; state: NodeState; terms: DrainTerms }
  /** Another look at the pods in `spec.awaitedPods`. */
  | { kind: 'recheck-pods'; state: NodeState; wait: PodWait }
  | { kind: 'await-pods'; state: NodeState; permits: Permits; onlyFor?: DrainTerms['onlyFor'] };
