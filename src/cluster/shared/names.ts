// What the installer's manifests and the programs that they start must agree on.
export const CONTROLLER_NAME = 'controller';
export const AGENT_NAME = 'agent';
export const PROBE_PORT = 8080;
/** Set in the controller's pods if they serve the webhook. */
export const WEBHOOK_VARIABLE = 'SERVE_WEBHOOK';
