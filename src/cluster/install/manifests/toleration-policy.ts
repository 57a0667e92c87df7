// The rule of core/mutate/tolerations.ts in CEL, as a MutatingAdmissionPolicy and its binding.
import { ADMISSION_GROUP, POLICY_NAME, POLICY_VERSIONS, type PolicyVersion } from '../../shared/policy-api.ts';
import { ASKS_FOR_DEVICE, podScope, writesOf } from './admission.ts';
import { clusterObject, type Manifest } from './common.ts';

/**
 * Kubernetes 1.34 lets a new expression use no `flatten`, `distinct` or `sort`. It also limits each one's cost, so none
 * here is quadratic in the number of containers or tolerations.
 */
const VARIABLES = {
  containers: 'object.spec.containers + object.spec.?initContainers.orValue([])',
  // The API server has copied limits to missing requests. A valid name has no space.
  requested: `variables.containers
    .map(c, c.?resources.?requests.orValue({}).filter(name, name.contains('/')).join(' '))
    .join(' ').split(' ')`,
  devices: `variables.requested.filter(name,
    name.contains('/') && !name.contains('kubernetes.io/') && !name.startsWith('requests.'))`,
  // Looking backwards, the search for a repeated name ends at its last use.
  distinct: `variables.devices.transformList(i, name,
    !variables.devices.exists(back, unused, back < i && variables.devices[i - back - 1] == name), name)`,
  byRank: `variables.distinct.transformMapEntry(i, name,
    {variables.distinct.filter(other, other < name).size(): name})`,
  sorted: 'variables.distinct.transformList(rank, unused, variables.byRank[rank])',
  tolerations: 'object.spec.?tolerations.orValue([])',
  // Only the very same toleration counts. These are positions.
  matching: `variables.tolerations.transformList(i, t,
    t.?effect.orValue('') == 'NoSchedule' && t.?operator.orValue('') == 'Exists' &&
    t.?value.orValue('') == '' && t.?key.orValue('') in variables.distinct, i)`,
  tolerated: 'variables.matching.map(i, variables.tolerations[i].key)',
};

const PATCH = `(has(object.spec.tolerations) || variables.sorted.size() == 0
    ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}])
  + variables.matching.filter(i, has(variables.tolerations[i].tolerationSeconds)).map(i,
    JSONPatch{op: 'remove', path: '/spec/tolerations/' + string(i) + '/tolerationSeconds'})
  + variables.sorted.filter(name, !(name in variables.tolerated)).map(name,
    JSONPatch{op: 'add', path: '/spec/tolerations/-',
      value: {'key': name, 'operator': 'Exists', 'effect': 'NoSchedule'}})`;

/** A webhook may give a new pod its first device, and a policy that passed over a pod is not asked again. */
const MAY_NEED_TOLERATION = `request.operation == 'CREATE' || ${ASKS_FOR_DEVICE}`;

/** It fails open, as the webhook does. */
export function tolerationPolicy(version: PolicyVersion = POLICY_VERSIONS[0]): Manifest[] {
  const apiVersion = `${ADMISSION_GROUP}/${version}` as const;
  const { namespaceSelector, condition } = podScope('policy');
  return [
    clusterObject(apiVersion, 'MutatingAdmissionPolicy', POLICY_NAME, {
      spec: {
        matchConstraints: { namespaceSelector, resourceRules: [writesOf('', 'v1', 'pods')] },
        matchConditions: [condition, { name: 'may-need-a-toleration', expression: MAY_NEED_TOLERATION }],
        variables: Object.entries(VARIABLES).map(([name, text]) => ({ name, expression: oneLine(text) })),
        mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: oneLine(PATCH) } }],
        failurePolicy: 'Ignore',
        reinvocationPolicy: 'IfNeeded',
      },
    }),
    clusterObject(apiVersion, 'MutatingAdmissionPolicyBinding', POLICY_NAME, { spec: { policyName: POLICY_NAME } }),
  ];
}

export function isPolicyPart({ kind }: Manifest): boolean {
  return kind.startsWith('MutatingAdmissionPolicy');
}

function oneLine(expression: string): string {
  return expression.replaceAll(/\n\s*/g, ' ');
}
