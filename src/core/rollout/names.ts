// The names of what nodetailor keeps in a cluster.
import { API_GROUP, API_VERSION, NAMESPACE } from '../k8s/kinds.ts';

export const PATHS = {
  nodes: '/api/v1/nodes',
  profiles: `/apis/${API_VERSION}/nodeprofiles`,
  states: `/apis/${API_VERSION}/nodestates`,
  revisions: `/apis/${API_VERSION}/namespaces/${NAMESPACE}/nodeprofilerevisions`,
  pods: `/api/v1/namespaces/${NAMESPACE}/pods`,
  secrets: `/api/v1/namespaces/${NAMESPACE}/secrets`,
  configMaps: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
  /** Where 0.1.0 kept revisions. */
  controllerRevisions: `/apis/apps/v1/namespaces/${NAMESPACE}/controllerrevisions`,
} as const;

/** On a node: it runs an agent. */
export const AGENT_LABEL = `${API_GROUP}/agent`;
/** On a node: it has a taint for `dedicatedTo`. The controller prefers other nodes. */
export const DEDICATED_LABEL = `${API_GROUP}/dedicated`;
/** On a node: it is cordoned for a reboot, and runs a controller because no other node could. No kubelet may set this prefix. */
export const STANDBY_LABEL = 'nodetailor.node-restriction.kubernetes.io/standby';
/** On a node: somebody wants it kept as it is, for this reason. */
export const NODE_HOLD_ANNOTATION = `${API_GROUP}/hold`;
/** A node's taint: it is to be drained soon, so pods had better go elsewhere. */
export const DRAIN_PENDING_TAINT = `${API_GROUP}/drain-pending`;
/** On a node: the cordon is ours to lift. */
export const CORDON_ANNOTATION = `${API_GROUP}/cordoned`;
/** On a node: the autoscalers' annotations that are ours to remove, as JSON, each with the value that it replaced. */
export const PROTECTION_ANNOTATION = `${API_GROUP}/scale-down-blocked`;
/** On a NodeState: why the API server denied the last change to its Node. */
export const DENIAL_ANNOTATION = `${API_GROUP}/node-patch-denied`;
/** On a node: the labels and taints that are ours to remove, as JSON, each with the value that it replaced. */
export const MARKS_ANNOTATION = `${API_GROUP}/labels-and-taints`;
/** On a node: the keys of `dedicatedTo` whose taints are ours to remove. */
export const TAINTS_ANNOTATION = `${API_GROUP}/taints`;

/** On a profile: it stays until its nodes are restored. */
export const FINALIZER = `${API_GROUP}/restore-nodes`;
/** On a profile: any new value starts a halted rollout again. */
export const RETRY_ANNOTATION = `${API_GROUP}/retry`;
/** On a profile: any new value has the controller read the Secrets and ConfigMaps again, and say so in the status. */
export const REREAD_ANNOTATION = `${API_GROUP}/reread`;
/** On a Secret: it holds a revision's values. */
export const COPY_LABEL = `${API_GROUP}/revision-values`;
/** On a profile: the highest cost that someone agreed to, as `<hash of the spec>:<cost>`. */
export const COST_ANNOTATION = `${API_GROUP}/confirmed-cost`;
/** On a profile: the controller deletes it at this time. On a test's namespace: the next test does. */
export const EXPIRY_ANNOTATION = `${API_GROUP}/expires-at`;
/** On a profile: from this kubectl learns which fields a later file has dropped. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** On a revision that was moved from a ControllerRevision: when that was created. */
export const CREATED_ANNOTATION = `${API_GROUP}/created-at`;
/** On a controller's pod: it keeps revisions in their own kind. Those of 0.1.0 lack it. */
export const STORAGE_LABEL = `${API_GROUP}/storage`;
/** On a ControllerRevision: it is a profile's, and not one of the agents' DaemonSet. */
export const REVISION_LABEL = `${API_GROUP}/profile-revision`;
/** On a revision with the flag node-labels: running nodes get those labels. No revision of 0.1.0 has it. */
export const KEEPS_LABELS_ANNOTATION = `${API_GROUP}/keeps-node-labels`;
/** On a revision: `correction` if it follows a failure, `rollback` if it goes back to one that every node took. */
export const REPAIR_ANNOTATION = `${API_GROUP}/repairs`;

export function componentLabels(component: string): Record<string, string> {
  return { 'app.kubernetes.io/name': 'nodetailor', 'app.kubernetes.io/component': component };
}

export const CONTROLLER_LABELS = componentLabels('controller');
export const STANDBY_LABELS = componentLabels('standby');
export const AGENT_LABELS = componentLabels('agent');
