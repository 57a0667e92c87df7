// The objects that `cri modify-kubelet` prints.
import type { Container, PodSpec } from 'kubernetes-types/core/v1.js';
import type { PolicyRule, RoleBinding } from 'kubernetes-types/rbac/v1.js';
import { RUN } from '../../core/ensure/host-layout.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { ApiVersionOf, BodyOf, Kind } from '../../kube/manifest.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import {
  fieldVariable,
  nodeCommand,
  bundleCode,
  UNPRIVILEGED,
  type Program,
  type CodeBundle,
} from '../shared/code-bundle.ts';
import { fingerprintOf } from '../shared/fingerprint.ts';
import { HOST_ROOT } from '../shared/mounts.ts';
import { RBAC_GROUP } from '../shared/names.ts';
import { HIGH_PRIORITY } from '../shared/priority.ts';
import { PLACEHOLDER_NAMES } from '../node/reachability.ts';
import { mayHoldCredential } from './private-flags.ts';
import { AGENT_CONTAINER, PRIVATE_FLAGS_VARIABLE, UPDATER, type Request } from './request.ts';

export interface Deployment {
  request: Request;
  nodeSelector: Labels;
  image: string;
  program: Program;
  /** The text of watchdog.ts, built. */
  watchdogText: string;
}

const REQUEST_ANNOTATION = 'nodetailor.dev/request';
const LABELS = { app: UPDATER.name, 'app.kubernetes.io/managed-by': 'nodetailor' };

export function updaterManifests(deployment: Deployment): JsonObject[] {
  const code = bundleCode(deployment.program);
  const { flags = '' } = deployment.request;
  // A key for each text, so that a pod of an earlier request cannot start with a later one's flags.
  const secretKey = mayHoldCredential(flags) ? `flags-${fingerprintOf(flags)}` : undefined;
  const data = secretKey ? { [secretKey]: Buffer.from(flags).toString('base64') } : {};
  return [
    object('v1', 'ServiceAccount', {}),
    // Also when empty, so that a later request clears it and a revert's manifests delete it.
    object('v1', 'Secret', { data }),
    ...permissions(),
    object('scheduling.k8s.io/v1', 'PriorityClass', HIGH_PRIORITY),
    object('coordination.k8s.io/v1', 'Lease', {}),
    ...code.configMaps.map(({ name, body }) => object('v1', 'ConfigMap', body, { name })),
    daemonSet(deployment, code, secretKey),
  ];
}

function object<K extends Kind>(
  apiVersion: ApiVersionOf<K>,
  kind: K,
  body: BodyOf<K>,
  place: Partial<Record<'name' | 'namespace', string>> = {},
): JsonObject {
  const { name, namespace } = { ...UPDATER, ...place };
  const isClusterWide = kind.startsWith('Cluster') || kind === 'PriorityClass';
  const metadata = { name, ...(isClusterWide ? {} : { namespace }), labels: LABELS };
  return { apiVersion, kind, metadata, ...(body as JsonObject) };
}

function permissions(): JsonObject[] {
  const role = (kind: 'Role' | 'ClusterRole', namespace: string, rules: PolicyRule[]): JsonObject[] => {
    const binding: RoleBinding = {
      roleRef: { apiGroup: RBAC_GROUP, kind, name: UPDATER.name },
      subjects: [{ kind: 'ServiceAccount', ...UPDATER }],
    };
    return [
      object(`${RBAC_GROUP}/v1`, kind, { rules }, { namespace }),
      object(`${RBAC_GROUP}/v1`, `${kind}Binding`, binding, { namespace }),
    ];
  };
  const leases = { apiGroups: ['coordination.k8s.io'], resources: ['leases'] };
  return [
    ...role('ClusterRole', '', [{ apiGroups: [''], resources: ['nodes/configz'], verbs: ['get'] }]),
    ...role('Role', UPDATER.namespace, [
      { ...leases, resourceNames: [UPDATER.name], verbs: ['get', 'update'] },
      { apiGroups: [''], resources: ['pods/log'], resourceNames: PLACEHOLDER_NAMES, verbs: ['get'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
    ]),
    ...role('Role', 'kube-node-lease', [{ ...leases, verbs: ['get'] }]),
  ];
}

function daemonSet(deployment: Deployment, code: CodeBundle, secretKey: string | undefined): JsonObject {
  const { request, nodeSelector } = deployment;
  const ownRunFolder = { name: 'run', hostPath: { path: RUN, type: 'DirectoryOrCreate' } };
  const pod: PodSpec = {
    serviceAccountName: UPDATER.name,
    // It has no requests, so that it fits wherever there is a place for one more pod.
    priorityClassName: UPDATER.name,
    hostPID: true,
    hostNetwork: true,
    nodeSelector: { ...nodeSelector, 'kubernetes.io/os': 'linux' },
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 5,
    // An init container, because a probe would not do: a restarted kubelet reports a pod Ready before it has probed it.
    initContainers: [agent(deployment, code, secretKey)],
    containers: [watchdog(deployment)],
    volumes: [
      { name: 'host', hostPath: { path: '/', type: 'Directory' } },
      code.volume,
      ...(request.flags === undefined ? [] : [ownRunFolder]),
    ],
  };
  const annotations = {
    [REQUEST_ANNOTATION]: JSON.stringify(secretKey ? { ...request, flags: undefined } : request),
    'kubectl.kubernetes.io/default-container': AGENT_CONTAINER,
  };
  return object('apps/v1', 'DaemonSet', {
    spec: {
      selector: { matchLabels: { app: UPDATER.name } },
      // An earlier template names a key that the Secret no longer has, or shows its flags.
      revisionHistoryLimit: 0,
      // The agents pace themselves. A pod that waits for its turn must not hold up the replacement of the others.
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '100%' } },
      template: { metadata: { labels: LABELS, annotations }, spec: pod },
    },
  });
}

function agent({ image }: Deployment, code: CodeBundle, secretKey: string | undefined): Container {
  const privateFlags = secretKey && {
    name: PRIVATE_FLAGS_VARIABLE,
    valueFrom: { secretKeyRef: { name: UPDATER.name, key: secretKey } },
  };
  return {
    name: AGENT_CONTAINER,
    image,
    command: code.command,
    env: [
      code.hashVariable,
      fieldVariable('REQUEST', `metadata.annotations['${REQUEST_ANNOTATION}']`),
      fieldVariable('NODE_NAME', 'spec.nodeName'),
      fieldVariable('POD_NAME', 'metadata.name'),
      fieldVariable('POD_UID', 'metadata.uid'),
      ...(privateFlags ? [privateFlags] : []),
    ],
    securityContext: { privileged: true, runAsUser: 0 },
    volumeMounts: [{ name: 'host', mountPath: HOST_ROOT, mountPropagation: 'HostToContainer' }, code.mount],
  };
}

function watchdog({ image, watchdogText, request }: Deployment): Container {
  return {
    name: 'watch',
    image,
    command: nodeCommand(watchdogText),
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: UNPRIVILEGED,
    // After a revert there is nothing to watch, and the mount would make the folder again.
    volumeMounts: request.flags === undefined ? [] : [{ name: 'run', mountPath: RUN, readOnly: true }],
  };
}
