export const API_GROUP = 'nodetailor.dev';
export const API_VERSION = `${API_GROUP}/v1alpha1`;
/** Where the controller and the agents run. */
export const NAMESPACE = 'nodetailor';
