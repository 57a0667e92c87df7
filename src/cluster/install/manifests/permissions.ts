// What the controller and the agents may do. docs/security.md gives the reason for each rule.
import { API_GROUP, NAMESPACE } from '../../../core/k8s/kinds.ts';
import type { PolicyRule, RoleBinding } from 'kubernetes-types/rbac/v1.js';
import type { AdmissionRule } from '../../../kube/manifest.ts';
import { PROVIDER } from '../../../webhook/names.ts';
import { PLACEHOLDER_NAMES } from '../../node/reachability.ts';
import { AGENT_NAME, CONTROLLER_NAME, RBAC_GROUP, TEST_POD_NAME, VALUES_ROLE } from '../../shared/names.ts';
import { clusterObject, inNamespace, namespaced, type Manifest } from './common.ts';

const LEASES = 'coordination.k8s.io';
const READ = ['get', 'list', 'watch'];

export function rule(group: string, resource: string, verbs: string[], ...resourceNames: string[]): PolicyRule {
  return { apiGroups: [group], resources: [resource], ...(resourceNames.length > 0 && { resourceNames }), verbs };
}

/** A role and its binding: for the whole cluster, or in one namespace. */
export function grant(
  account: string,
  rules: PolicyRule[],
  namespace?: string,
  name = `nodetailor-${account}`,
): Manifest[] {
  const kind = namespace ? 'Role' : 'ClusterRole';
  const binding: RoleBinding = {
    roleRef: { apiGroup: RBAC_GROUP, kind, name },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: NAMESPACE }],
  };
  const objects = [
    clusterObject(`${RBAC_GROUP}/v1`, kind, name, { rules }),
    clusterObject(`${RBAC_GROUP}/v1`, `${kind}Binding`, name, binding),
  ];
  return namespace ? objects.map((each) => inNamespace(namespace, each)) : objects;
}

export function permissions(): Manifest[] {
  return [...controllerPermissions(), ...agentPermissions(), ...ownNodePolicy(), testPodClass()];
}

/** The API server takes a pod's `preemptionPolicy` only from its class. */
function testPodClass(): Manifest {
  return clusterObject('scheduling.k8s.io/v1', 'PriorityClass', TEST_POD_NAME, {
    value: 0,
    preemptionPolicy: 'Never',
    description: "For nodetailor's test pods, which must never take another pod's place.",
  });
}

function controllerPermissions(): Manifest[] {
  const inOwnNamespace = [
    rule(API_GROUP, 'nodeprofilerevisions', ['list', 'watch', 'create', 'delete']),
    // To move what 0.1.0 stored.
    rule('apps', 'controllerrevisions', ['list', 'delete']),
    rule('', 'configmaps', ['get', 'delete'], PROVIDER.name),
    // To copy what profiles refer to, and to let the agents read those copies.
    rule('', 'secrets', [...READ, 'create', 'delete']),
    rule('', 'configmaps', ['list', 'watch']),
    rule(RBAC_GROUP, 'roles', ['get', 'create', 'patch', 'delete'], VALUES_ROLE),
    rule(RBAC_GROUP, 'rolebindings', ['get', 'create', 'patch'], VALUES_ROLE),
    // For test pods.
    rule('', 'pods', ['get', 'create', 'deletecollection']),
    rule('', 'events', ['list']),
    rule(LEASES, 'leases', ['create']),
    rule(LEASES, 'leases', ['get', 'update'], CONTROLLER_NAME),
  ];
  return [
    namespaced('v1', 'ServiceAccount', CONTROLLER_NAME, {}),
    ...grant(CONTROLLER_NAME, [
      rule(API_GROUP, 'nodeprofiles', ['list', 'watch', 'patch', 'delete']),
      rule(API_GROUP, 'nodeprofiles/status', ['patch']),
      rule(API_GROUP, 'nodestates', [...READ, 'create', 'patch', 'delete']),
      rule('', 'nodes', ['list', 'watch', 'patch']),
      rule('', 'nodes/proxy', ['get']),
      rule('', 'pods', ['list']),
      rule('', 'pods/eviction', ['create']),
      rule('policy', 'poddisruptionbudgets', ['list']),
    ]),
    ...grant(CONTROLLER_NAME, inOwnNamespace, NAMESPACE),
    ...grant(CONTROLLER_NAME, [rule('', 'events', ['create'])], 'default'),
  ];
}

function agentPermissions(): Manifest[] {
  return [
    namespaced('v1', 'ServiceAccount', AGENT_NAME, {}),
    ...grant(AGENT_NAME, [rule(API_GROUP, 'nodestates', READ), rule(API_GROUP, 'nodestates/status', ['get', 'patch'])]),
    ...grant(
      AGENT_NAME,
      [rule(API_GROUP, 'nodeprofilerevisions', ['get']), rule('', 'pods/log', ['get'], ...PLACEHOLDER_NAMES)],
      NAMESPACE,
    ),
    ...grant(AGENT_NAME, [rule(LEASES, 'leases', ['get'])], 'kube-node-lease'),
  ];
}

/** RBAC cannot say "only your own node", but an agent's token names the node of its pod. */
function ownNodePolicy(): Manifest[] {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const name = 'nodetailor-own-node';
  const resources = ['nodestates', 'nodestates/status'];
  const everyWrite: AdmissionRule = { apiGroups: [API_GROUP], apiVersions: ['*'], operations: ['*'], resources };
  const account = `system:serviceaccount:${NAMESPACE}:${AGENT_NAME}`;
  const nodeNames = "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])";
  return [
    clusterObject(apiVersion, 'ValidatingAdmissionPolicy', name, {
      spec: {
        failurePolicy: 'Fail',
        matchConstraints: {
          resourceRules: [everyWrite],
        },
        matchConditions: [{ name: 'agent', expression: `request.userInfo.username == '${account}'` }],
        validations: [
          { expression: `${nodeNames} == [request.name]`, message: "an agent may write only its own node's state" },
        ],
      },
    }),
    clusterObject(apiVersion, 'ValidatingAdmissionPolicyBinding', name, {
      spec: { policyName: name, validationActions: ['Deny'] },
    }),
  ];
}
