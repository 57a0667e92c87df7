// The objects that `cri modify-kubelet` prints.
import { createHash } from 'node:crypto';
import type { JsonObject } from '../core/values/json.ts';
import type { Labels } from '../core/values/selector.ts';
import { AGENT_CONTAINER, CODE_FOLDER, HOST_ROOT, HOST_RUN, UPDATER, type Request } from './request.ts';

export interface AgentCode {
  /** The texts of loader.ts and keeper.ts, built. */
  loader: string;
  keeper: string;
  /** The agent's bundle, compressed. */
  packed: Buffer;
}

export interface Deployment {
  request: Request;
  nodeSelector: Labels;
  image: string;
  code: AgentCode;
}

const RBAC = 'rbac.authorization.k8s.io';
const REQUEST_ANNOTATION = 'nodetailor.dev/request';
/** `kubectl apply` copies each object into an annotation of at most 256 KiB, and base64 adds a third. */
const PART_BYTES = 180_000;
const NOBODY = 65534;
const LABELS = { app: UPDATER.name, 'app.kubernetes.io/managed-by': 'nodetailor' };

export function updaterManifests(deployment: Deployment): JsonObject[] {
  const { packed } = deployment.code;
  const hash = createHash('sha256').update(packed).digest('hex');
  const parts = Array.from({ length: Math.ceil(packed.length / PART_BYTES) }, (_, index) => ({
    name: `nodetailor-code-${hash.slice(0, 12)}-${index}`,
    data: { [`part-${index}`]: packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString('base64') },
  }));
  return [
    object('v1', 'ServiceAccount', {}),
    ...permissions(),
    object('coordination.k8s.io/v1', 'Lease', {}),
    ...parts.map(({ name, data }) => object('v1', 'ConfigMap', { immutable: true, binaryData: data }, { name })),
    daemonSet(
      deployment,
      hash,
      parts.map(({ name }) => name),
    ),
  ];
}

function object(
  apiVersion: string,
  kind: string,
  body: JsonObject,
  place: Partial<Record<'name' | 'namespace', string>> = {},
): JsonObject {
  const { name, namespace } = { ...UPDATER, ...place };
  const metadata = { name, ...(kind.startsWith('Cluster') ? {} : { namespace }), labels: LABELS };
  return { apiVersion, kind, metadata, ...body };
}

function permissions(): JsonObject[] {
  const role = (kind: string, namespace: string, rules: JsonObject[]): JsonObject[] => {
    const binding = {
      roleRef: { apiGroup: RBAC, kind, name: UPDATER.name },
      subjects: [{ kind: 'ServiceAccount', ...UPDATER }],
    };
    return [
      object(`${RBAC}/v1`, kind, { rules }, { namespace }),
      object(`${RBAC}/v1`, `${kind}Binding`, binding, { namespace }),
    ];
  };
  const leases = { apiGroups: ['coordination.k8s.io'], resources: ['leases'] };
  return [
    ...role('ClusterRole', '', [
      { apiGroups: [''], resources: ['nodes', 'nodes/configz'], verbs: ['get'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['list'] },
    ]),
    ...role('Role', UPDATER.namespace, [
      { ...leases, resourceNames: [UPDATER.name], verbs: ['get', 'update'] },
      { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
    ]),
    ...role('Role', 'kube-node-lease', [{ ...leases, verbs: ['get'] }]),
  ];
}

function daemonSet(deployment: Deployment, hash: string, configMaps: readonly string[]): JsonObject {
  const { request, nodeSelector } = deployment;
  const ownRunFolder = { name: 'run', hostPath: { path: HOST_RUN, type: 'DirectoryOrCreate' } };
  const pod: JsonObject = {
    serviceAccountName: UPDATER.name,
    // It has no requests: on a full node, a critical pod that has some would preempt a workload.
    priorityClassName: 'system-node-critical',
    hostPID: true,
    hostNetwork: true,
    nodeSelector: { ...nodeSelector, 'kubernetes.io/os': 'linux' },
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 5,
    // An init container, because a probe would not do: a restarted kubelet reports a pod Ready before it has probed it.
    initContainers: [agent(deployment, hash)],
    containers: [keeper(deployment)],
    volumes: [
      { name: 'host', hostPath: { path: '/', type: 'Directory' } },
      { name: 'code', projected: { sources: configMaps.map((name) => ({ configMap: { name } })) } },
      ...(request.flags === undefined ? [] : [ownRunFolder]),
    ],
  };
  const annotations = {
    [REQUEST_ANNOTATION]: JSON.stringify(request),
    'kubectl.kubernetes.io/default-container': AGENT_CONTAINER,
  };
  return object('apps/v1', 'DaemonSet', {
    spec: {
      selector: { matchLabels: { app: UPDATER.name } },
      // The agents pace themselves. A pod that waits for its turn must not hold up the replacement of the others.
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '100%' } },
      template: { metadata: { labels: LABELS, annotations }, spec: pod },
    },
  });
}

function agent({ image, code }: Deployment, hash: string): JsonObject {
  const field = (name: string, fieldPath: string): JsonObject => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  return {
    name: AGENT_CONTAINER,
    image,
    command: nodeCommand(code.loader),
    env: [
      { name: 'CODE_SHA256', value: hash },
      field('REQUEST', `metadata.annotations['${REQUEST_ANNOTATION}']`),
      field('NODE_NAME', 'spec.nodeName'),
      field('POD_NAME', 'metadata.name'),
      field('POD_UID', 'metadata.uid'),
    ],
    securityContext: { privileged: true, runAsUser: 0 },
    volumeMounts: [
      { name: 'host', mountPath: HOST_ROOT, mountPropagation: 'HostToContainer' },
      { name: 'code', mountPath: CODE_FOLDER, readOnly: true },
    ],
  };
}

function keeper({ image, code, request }: Deployment): JsonObject {
  return {
    name: 'watch',
    image,
    command: nodeCommand(code.keeper),
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: {
      runAsUser: NOBODY,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    // After a revert there is nothing to watch, and the mount would make the folder again.
    volumeMounts: request.flags === undefined ? [] : [{ name: 'run', mountPath: HOST_RUN, readOnly: true }],
  };
}

/** Kubernetes expands `$(NAME)` in a command, and takes `$$` for one dollar. */
function nodeCommand(source: string): string[] {
  return ['node', '-e', source.replaceAll('$', '$$$$')];
}
