// What the installer's manifests and the programs that they start must agree on.
export const CONTROLLER_NAME = 'controller';
export const AGENT_NAME = 'agent';
/** Of the test pods' PriorityClass, and the start of each pod's name. */
export const TEST_POD_NAME = 'nodetailor-test-pod';
/** Of the Role, and its binding, with which agents read their revisions' values. The controller keeps both. */
export const VALUES_ROLE = 'nodetailor-agent-values';
export const PROBE_PORT = 8080;
/** Set in the controller's pods if they serve the webhook. */
export const WEBHOOK_VARIABLE = 'SERVE_WEBHOOK';
