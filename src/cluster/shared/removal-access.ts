// What lets the controller release the nodes and the profiles after `kubectl delete -f` has deleted its roles.
import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { API_GROUP, NAMESPACE } from '../../core/k8s/kinds.ts';
import { CONTROLLER_NAME, RBAC_GROUP } from './names.ts';

/** Of a ClusterRole and its binding. They are not in the printed manifests: the controller makes them. */
export const REMOVAL_ROLE = 'nodetailor-removal';
export const REMOVAL_PATHS = {
  role: `/apis/${RBAC_GROUP}/v1/clusterroles/${REMOVAL_ROLE}`,
  binding: `/apis/${RBAC_GROUP}/v1/clusterrolebindings/${REMOVAL_ROLE}`,
} as const;
export const NAMESPACE_PATH = `/api/v1/namespaces/${NAMESPACE}`;
export const ACCOUNT_PATH = `${NAMESPACE_PATH}/serviceaccounts/${CONTROLLER_NAME}`;

/** None is in a Role, since that would go with the namespace. */
export const REMOVAL_RULES: PolicyRule[] = [
  { apiGroups: [''], resources: ['namespaces'], resourceNames: [NAMESPACE], verbs: ['get'] },
  { apiGroups: [''], resources: ['serviceaccounts'], resourceNames: [CONTROLLER_NAME], verbs: ['get', 'patch'] },
  { apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'patch'] },
  { apiGroups: [API_GROUP], resources: ['nodeprofiles'], verbs: ['get', 'list', 'patch'] },
];
