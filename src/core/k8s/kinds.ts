// The API group, namespace and default image of nodetailor's own objects.
export const API_GROUP = 'nodetailor.dev';
export const API_VERSION = `${API_GROUP}/v1alpha1`;
/** Where the controller and the agents run. */
export const NAMESPACE = 'nodetailor';
/** What their pods run, unless `--image` names a mirror. */
export const DEFAULT_IMAGE = 'node:22-slim';
