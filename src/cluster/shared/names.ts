// What the installer's manifests and the programs that they start must agree on.
import { API_GROUP, NAMESPACE } from '../../core/k8s/kinds.ts';

export const CONTROLLER_NAME = 'controller';
/** Of the DaemonSet that runs a controller on a rebooting node, if no other node could. */
export const STANDBY_NAME = 'standby';
export const AGENT_NAME = 'agent';
/** Of the PriorityClass of the controller, its standby and the agents. */
export const PRIORITY_CLASS = 'nodetailor';
/** For an agent on a node under pressure, and only where there is room for it. */
export const RESCUE_CLASS = 'system-node-critical';
/** Of the test pods' PriorityClass, and the start of each pod's name. */
export const TEST_POD_NAME = 'nodetailor-test-pod';
/** Of the Role, and its binding, with which agents read their revisions' values. The controller keeps both. */
export const VALUES_ROLE = 'nodetailor-agent-values';
export const RBAC_GROUP = 'rbac.authorization.k8s.io';
const RBAC_PATH = `/apis/${RBAC_GROUP}/v1/namespaces/${NAMESPACE}`;
export const VALUES_PATHS = {
  Role: `${RBAC_PATH}/roles/${VALUES_ROLE}`,
  RoleBinding: `${RBAC_PATH}/rolebindings/${VALUES_ROLE}`,
} as const;
export const PROBE_PORT = 8080;
/** Set in the controller's pods if they serve the webhook. */
export const WEBHOOK_VARIABLE = 'SERVE_WEBHOOK';
/** Says which program of the chart's bundle to run. */
export const PROGRAM_VARIABLE = 'NODETAILOR_PROGRAM';
/** On the ConfigMaps that hold the controller's and the agent's code, whoever manages them. */
export const CODE_LABEL = `${API_GROUP}/code`;
