// The controller's Deployment and its standby, and the agents' DaemonSet.
import {
  AGENT_LABEL,
  AGENT_LABELS,
  CONTROLLER_LABELS,
  STANDBY_LABEL,
  STANDBY_LABELS,
  STORAGE_LABEL,
} from '../../../core/rollout/names.ts';
import { API_GROUP } from '../../../core/k8s/kinds.ts';
import type { Container, ContainerPort, PodSpec, Probe } from 'kubernetes-types/core/v1.js';
import { PORT_VARIABLE, PROVIDER, WEBHOOK_PORT } from '../../../webhook/names.ts';
import { AGENT_CONTAINER_NAME } from '../../agent/protocol.ts';
import { fieldVariable, UNPRIVILEGED, type CodeBundle } from '../../shared/code-bundle.ts';
import { fingerprintOf } from '../../shared/fingerprint.ts';
import { HOST_ROOT } from '../../shared/mounts.ts';
import {
  AGENT_NAME,
  CONTROLLER_NAME,
  PRIORITY_CLASS,
  PROBE_PORT,
  STANDBY_NAME,
  WEBHOOK_VARIABLE,
} from '../../shared/names.ts';
import { preferredNodes, STANDARD_TOLERATIONS } from '../placement.ts';
import { namespaced, type Manifest } from './common.ts';
import { servesWebhook, type InstallSettings } from './settings.ts';

/** glibc raises this threshold unless it is set, and then keeps the 7 MB that unpacking the code has freed. */
const RETURN_FREED_MEMORY = { name: 'MALLOC_MMAP_THRESHOLD_', value: String(128 * 1024) };

export function controller(settings: InstallSettings, code: CodeBundle): Manifest[] {
  const { image, tolerate, webhookPort, provider } = settings;
  const webhook = servesWebhook(settings);
  const selector = { matchLabels: CONTROLLER_LABELS };
  const probe = (path: string): Probe => ({ httpGet: { path, port: 'metrics' }, timeoutSeconds: 5 });
  const container: Container = {
    name: CONTROLLER_NAME,
    image,
    command: code.command,
    env: [
      code.hashVariable,
      fieldVariable('POD_NAME', 'metadata.name'),
      ...(webhook
        ? [
            { name: WEBHOOK_VARIABLE, value: 'true' },
            { name: PORT_VARIABLE, value: String(webhookPort) },
          ]
        : []),
    ],
    ports: [{ name: 'metrics', containerPort: PROBE_PORT }, ...(webhook ? webhookPorts(webhookPort) : [])],
    readinessProbe: { ...probe('/readyz'), periodSeconds: 2 },
    livenessProbe: { ...probe('/healthz'), periodSeconds: 20 },
    resources: { requests: { cpu: '10m', memory: '64Mi' } },
    securityContext: UNPRIVILEGED,
    volumeMounts: [code.mount, ...(provider ? [{ name: 'provider', mountPath: PROVIDER.folder, readOnly: true }] : [])],
  };
  const apart = { weight: 100, podAffinityTerm: { topologyKey: 'kubernetes.io/hostname', labelSelector: selector } };
  const pod: PodSpec = {
    serviceAccountName: CONTROLLER_NAME,
    priorityClassName: PRIORITY_CLASS,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    // Not every taint: it would then be placed on nodes that are cordoned or down.
    tolerations: [...STANDARD_TOLERATIONS, ...tolerate].map((key) => ({ key, operator: 'Exists' })),
    affinity: {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferredNodes(settings) },
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] },
    },
    containers: [container],
    volumes: [code.volume, ...(provider ? [{ name: 'provider', secret: { secretName: PROVIDER.name } }] : [])],
  };
  // The provider is read at the start, so a new one has to replace the pods.
  const hash = provider && fingerprintOf(JSON.stringify(provider));
  const labels = { ...CONTROLLER_LABELS, [STORAGE_LABEL]: '2' };
  const metadata = { labels, ...(hash && { annotations: { [`${API_GROUP}/provider`]: hash } }) };
  const template = { metadata, spec: pod };
  // In a full cluster, a new pod needs the place of an old one.
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } };
  return [
    namespaced('apps/v1', 'Deployment', CONTROLLER_NAME, {
      spec: { replicas: 2, revisionHistoryLimit: 1, strategy, selector, template },
    }),
    namespaced('policy/v1', 'PodDisruptionBudget', CONTROLLER_NAME, { spec: { maxUnavailable: 1, selector } }),
  ];
}

/** A DaemonSet's pod comes back on a cordoned node. It serves no webhook, and has no requests, so that it always fits. */
export function standby({ image }: InstallSettings, code: CodeBundle): Manifest {
  const container: Container = {
    name: CONTROLLER_NAME,
    image,
    command: code.command,
    env: [code.hashVariable, fieldVariable('POD_NAME', 'metadata.name')],
    securityContext: UNPRIVILEGED,
    volumeMounts: [code.mount],
  };
  const pod: PodSpec = {
    serviceAccountName: CONTROLLER_NAME,
    priorityClassName: PRIORITY_CLASS,
    nodeSelector: { [STANDBY_LABEL]: 'true', 'kubernetes.io/os': 'linux' },
    tolerations: [{ operator: 'Exists' }],
    containers: [container],
    volumes: [code.volume],
  };
  return namespaced('apps/v1', 'DaemonSet', STANDBY_NAME, {
    spec: {
      selector: { matchLabels: STANDBY_LABELS },
      revisionHistoryLimit: 1,
      template: { metadata: { labels: STANDBY_LABELS }, spec: pod },
    },
  });
}

/** The Service goes by the name, so old and new pods both serve while the port changes. */
function webhookPorts(port: number): ContainerPort[] {
  const served = { name: 'webhook', containerPort: port };
  // Ports merge by number. If another tool applied 0.1.0, its port would stay, and two of one name are rejected.
  return port === WEBHOOK_PORT ? [served] : [served, { name: 'unused', containerPort: WEBHOOK_PORT }];
}

export function agents({ image }: InstallSettings, code: CodeBundle): Manifest {
  const container: Container = {
    name: AGENT_CONTAINER_NAME,
    image,
    command: code.command,
    env: [
      code.hashVariable,
      fieldVariable('NODE_NAME', 'spec.nodeName'),
      fieldVariable('POD_NAME', 'metadata.name'),
      RETURN_FREED_MEMORY,
    ],
    securityContext: { privileged: true, runAsUser: 0 },
    volumeMounts: [{ name: 'host', mountPath: HOST_ROOT, mountPropagation: 'HostToContainer' }, code.mount],
  };
  const pod: PodSpec = {
    serviceAccountName: AGENT_NAME,
    // It has no requests, so that it fits wherever there is a place for one more pod.
    priorityClassName: PRIORITY_CLASS,
    hostPID: true,
    hostNetwork: true,
    // The kernel shows kernel.shm* and the like for the reader's IPC namespace.
    hostIPC: true,
    nodeSelector: { [AGENT_LABEL]: 'true', 'kubernetes.io/os': 'linux' },
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 5,
    containers: [container],
    volumes: [{ name: 'host', hostPath: { path: '/', type: 'Directory' } }, code.volume],
  };
  return namespaced('apps/v1', 'DaemonSet', AGENT_NAME, {
    spec: {
      selector: { matchLabels: AGENT_LABELS },
      revisionHistoryLimit: 1,
      // No workload depends on an agent, and one on a node that is down must not keep the others old.
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '100%' } },
      template: { metadata: { labels: AGENT_LABELS }, spec: pod },
    },
  });
}
