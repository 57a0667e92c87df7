// Everything that `install` puts in a cluster, in the order in which it can be applied.
import { API_GROUP, API_VERSION, NAMESPACE } from '../../../core/k8s/kinds.ts';
import { SECRET_NAME } from '../../../webhook/names.ts';
import { bundleCode, type CodeBundle, type Program } from '../../shared/code-bundle.ts';
import { CODE_LABEL } from '../../shared/names.ts';
import { PRIORITY_CLASS, RESCUE_CLASS } from '../../shared/names.ts';
import { POLICY_VERSIONS } from '../../shared/policy-api.ts';
import { HIGH_PRIORITY } from '../../shared/priority.ts';
import { registrations, webhookParts } from './admission.ts';
import { clusterObject, namespaced, type Manifest } from './common.ts';
import { definitions } from './crds.ts';
import { permissions } from './permissions.ts';
import { removalPermissions } from './removal.ts';
import { hasPodWebhook, hasPolicy, servesWebhook, type InstallSettings } from './settings.ts';
import { tolerationPolicy } from './toleration-policy.ts';
import { agents, controller, standby } from './workloads.ts';

export type { InstallSettings };

interface Programs {
  controller: Program;
  agent: Program;
}

/** On the namespace, so that a later `apply` can add to an installation without undoing its options. */
export const SETTINGS_ANNOTATION = `${API_GROUP}/install`;

/** V8's defaults are for speed, and neither program is short of that. */
export const NODE_OPTIONS = { controller: ['--max-semi-space-size=4'], agent: ['--max-semi-space-size=1'] };

/** Every object that only some installations have, for its name. The registrations come first, so as to go first. */
export function optionalParts(): Manifest[] {
  const provider = { apiVersion: API_VERSION, kind: 'GardenerProvider', metadata: { name: 'any' } } as const;
  return [
    ...registrations(provider),
    ...POLICY_VERSIONS.flatMap((version) => tolerationPolicy(version)),
    ...webhookParts(provider),
    namespaced('v1', 'Secret', SECRET_NAME, {}),
  ];
}

export function installation(settings: InstallSettings, programs: Programs): Manifest[] {
  const code = {
    controller: bundleCode(programs.controller, NODE_OPTIONS.controller),
    agent: bundleCode(programs.agent, NODE_OPTIONS.agent),
  };
  const configMaps = [...code.controller.configMaps, ...code.agent.configMaps];
  return [
    // The controller takes its deletion for the start of a removal.
    namespace(settings),
    ...definitions(),
    ...permissions(),
    ...removalPermissions(),
    clusterObject('scheduling.k8s.io/v1', 'PriorityClass', PRIORITY_CLASS, HIGH_PRIORITY),
    criticalPodsQuota(),
    ...configMaps.map(codeConfigMap),
    ...(servesWebhook(settings) ? webhookParts(settings.provider) : []),
    agents(settings, code.agent),
    standby(settings, code.controller),
    ...controller(settings, code.controller),
    ...(hasPolicy(settings) ? tolerationPolicy(settings.policyVersion) : []),
    ...(servesWebhook(settings) ? registrations(settings.provider, hasPodWebhook(settings)) : []),
  ];
}

function codeConfigMap({ name, body }: CodeBundle['configMaps'][number]): Manifest {
  const plain = namespaced('v1', 'ConfigMap', name, body);
  return { ...plain, metadata: { ...plain.metadata, labels: { ...plain.metadata.labels, [CODE_LABEL]: 'true' } } };
}

/** The provider may hold a mirror's headers, so it stays inside the namespace. */
function namespace({ provider: _provider, policyVersion: _version, ...settings }: InstallSettings): Manifest {
  const plain = clusterObject('v1', 'Namespace', NAMESPACE, {});
  const labels = { ...plain.metadata.labels, 'pod-security.kubernetes.io/enforce': 'privileged' };
  return {
    ...plain,
    metadata: { name: NAMESPACE, labels, annotations: { [SETTINGS_ANNOTATION]: JSON.stringify(settings) } },
  };
}

/** Some clusters, such as GKE's, admit critical pods outside kube-system only under a quota that names their class. */
function criticalPodsQuota(): Manifest {
  const classes = {
    scopeName: 'PriorityClass',
    operator: 'In',
    values: [RESCUE_CLASS],
  };
  return namespaced('v1', 'ResourceQuota', 'critical-pods', {
    spec: { hard: { pods: '100k' }, scopeSelector: { matchExpressions: [classes] } },
  });
}
