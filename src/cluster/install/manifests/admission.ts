// The webhook's Service, permissions and registrations. The controller adds each `caBundle` itself.
import { CONTROLLER_LABELS } from '../../../core/rollout/names.ts';
import { ENSURED_NAMES } from '../../../core/mutate/control-plane.ts';
import { API_GROUP, NAMESPACE } from '../../../core/k8s/kinds.ts';
import type { GardenerProvider } from '../../../core/profile/provider.ts';
import type { MatchCondition, MutatingWebhook } from 'kubernetes-types/admissionregistration/v1.js';
import type { LabelSelector, LabelSelectorRequirement } from 'kubernetes-types/meta/v1.js';
import type { AdmissionRule } from '../../../kube/manifest.ts';
import { REGISTRATIONS, ROUTES, SECRET_NAME, SERVICE_NAME } from '../../../webhook/names.ts';
import { ADMISSION_GROUP } from '../../shared/policy-api.ts';
import { providerSecret } from '../../shared/stored-provider.ts';
import { CONTROLLER_NAME } from '../../shared/names.ts';
import { clusterObject, namespaced, type Manifest } from './common.ts';
import { grant, rule } from './permissions.ts';

const GARDENER = 'extensions.gardener.cloud';
const KEEP_CURRENT = ['list', 'watch', 'patch'];

/** It lets a few names through that are not extended resources, and none the other way round. */
export const ASKS_FOR_DEVICE =
  '(object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])).exists(c, ' +
  "has(c.resources) && has(c.resources.requests) && c.resources.requests.exists(r, r.contains('/') && " +
  "!r.contains('kubernetes.io/') && !r.startsWith('requests.')))";

/** What has to be there before the controller starts. */
export function webhookParts(provider: GardenerProvider | undefined): Manifest[] {
  const forCluster = [
    rule(ADMISSION_GROUP, 'mutatingwebhookconfigurations', KEEP_CURRENT, ...Object.values(REGISTRATIONS)),
    ...(provider ? [rule(GARDENER, 'clusters', ['get'])] : []),
  ];
  const forSecret = [rule('', 'secrets', KEEP_CURRENT, SECRET_NAME)];
  const ports = [{ name: 'https', port: 443, targetPort: 'webhook' }];
  return [
    ...grant(CONTROLLER_NAME, forCluster, undefined, 'nodetailor-webhook'),
    ...grant(CONTROLLER_NAME, forSecret, NAMESPACE, 'nodetailor-webhook'),
    namespaced('v1', 'Service', SERVICE_NAME, { spec: { selector: CONTROLLER_LABELS, ports } }),
    ...(provider ? [providerSecret(JSON.stringify(provider))] : []),
  ];
}

export function registrations(provider: GardenerProvider | undefined, isForPods = true): Manifest[] {
  return [
    ...(isForPods ? [podRegistration()] : []),
    ...(provider ? [gardenerRegistration(provider.metadata.name)] : []),
  ];
}

export function writesOf(group: string, version: string, resource: string): AdmissionRule {
  return {
    operations: ['CREATE', 'UPDATE'],
    apiGroups: [group],
    apiVersions: [version],
    resources: [resource],
    scope: 'Namespaced',
  };
}

function registration(
  name: string,
  path: string | undefined,
  webhook: Omit<MutatingWebhook, 'clientConfig' | 'admissionReviewVersions' | 'sideEffects'>,
): Manifest {
  const clientConfig = { service: { namespace: NAMESPACE, name: SERVICE_NAME, ...(path && { path }), port: 443 } };
  return clusterObject(`${ADMISSION_GROUP}/v1`, 'MutatingWebhookConfiguration', name, {
    webhooks: [{ ...webhook, clientConfig, admissionReviewVersions: ['v1'], sideEffects: 'None' }],
  });
}

function notIn(...namespaces: string[]): LabelSelectorRequirement {
  return { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: namespaces };
}

export type Mutator = 'webhook' | 'policy';

/** Of the one pod in our namespace that `mutator` sees, and the other does not. So each can be tried while both exist. */
export function probeName(mutator: Mutator): string {
  return `admission-probe-${mutator}`;
}

/** Every namespace but the cluster's and our own. */
export function podScope(mutator: Mutator): { namespaceSelector: LabelSelector; condition: MatchCondition } {
  const isProbe = `has(request.name) && request.name == '${probeName(mutator)}'`;
  return {
    namespaceSelector: { matchExpressions: [notIn('kube-system')] },
    condition: { name: 'is-not-our-own', expression: `request.namespace != '${NAMESPACE}' || (${isProbe})` },
  };
}

/** It fails open, and never sees its own pods or the cluster's: a webhook that is down must not keep itself down. */
function podRegistration(): Manifest {
  const { namespaceSelector, condition } = podScope('webhook');
  return registration(REGISTRATIONS.pods, ROUTES.tolerations, {
    name: `tolerations.${API_GROUP}`,
    rules: [writesOf('', 'v1', 'pods')],
    namespaceSelector,
    matchConditions: [condition, { name: 'asks-for-an-extended-resource', expression: ASKS_FOR_DEVICE }],
    failurePolicy: 'Ignore',
    timeoutSeconds: 3,
    reinvocationPolicy: 'IfNeeded',
  });
}

/** It fails closed, so it is asked only about what it might change. Its path holds a token, which the controller adds. */
function gardenerRegistration(provider: string): Manifest {
  const isEnsured = `request.resource.resource == 'operatingsystemconfigs' || request.name in ${JSON.stringify(ENSURED_NAMES)}`;
  const ofProvider = { key: 'shoot.gardener.cloud/provider', operator: 'In', values: [provider] };
  return registration(REGISTRATIONS.gardener, undefined, {
    name: `controlplane.${provider}.${GARDENER}`,
    rules: [
      writesOf('apps', 'v1', 'deployments'),
      writesOf('autoscaling.k8s.io', 'v1', 'verticalpodautoscalers'),
      writesOf(GARDENER, 'v1alpha1', 'operatingsystemconfigs'),
    ],
    namespaceSelector: { matchExpressions: [ofProvider] },
    matchConditions: [
      { name: 'may-be-changed', expression: isEnsured },
      { name: 'is-not-being-deleted', expression: '!has(object.metadata.deletionTimestamp)' },
    ],
    failurePolicy: 'Fail',
    matchPolicy: 'Exact',
    timeoutSeconds: 10,
  });
}
