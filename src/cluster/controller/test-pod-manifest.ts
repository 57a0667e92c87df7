// The pod that shows whether a node still starts pods, and whether they reach the cluster's API Service.
import { randomBytes } from 'node:crypto';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { API_GROUP, API_VERSION } from '../../core/k8s/kinds.ts';
import { NO_SERVICE_EXIT, TEST_POD_LABELS } from '../../core/k8s/test-pod.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { nodeCommand, UNPRIVILEGED } from '../shared/code-bundle.ts';
import { AGENT_NAME, TEST_POD_NAME } from '../shared/names.ts';

/** The uid of its NodeState, so that one request can delete the pods of many nodes. A node's name may be too long. */
export const OWNER_LABEL = `${API_GROUP}/node-state`;

const CONNECT_MS = 6000;
const DEADLINE_SECONDS = 60;

/** A handshake, since a proxy on the node may accept any connection. It sends nothing, so it need not trust the peer. */
const PROGRAM = `
const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
let cause = 'no answer';
const connect = () =>
  require('node:tls')
    .connect({ host, port, rejectUnauthorized: false }, () => process.exit(0))
    .on('error', (error) => (cause = error.code ?? error.message));
connect();
setInterval(connect, 1000);
setTimeout(() => {
  console.log('connecting to ' + host + ':' + port + ': ' + cause);
  process.exit(${NO_SERVICE_EXIT});
}, ${CONNECT_MS});
`;

/** Not left to the API server, so that a pod whose creation was never answered can be looked for. */
export function newTestPodName(): string {
  return `${TEST_POD_NAME}-${randomBytes(6).toString('hex')}`;
}

export function testPodManifest(podName: string, { metadata: { name, uid } }: NodeState, image: string): object {
  const spec: PodSpec = {
    nodeName: name,
    restartPolicy: 'Never',
    activeDeadlineSeconds: DEADLINE_SECONDS,
    terminationGracePeriodSeconds: 0,
    priorityClassName: TEST_POD_NAME,
    preemptionPolicy: 'Never',
    tolerations: [{ operator: 'Exists' }],
    // For its image pull secrets. The pod gets no token.
    serviceAccountName: AGENT_NAME,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    // The cluster's DNS may be among the pods that a drain has moved.
    dnsPolicy: 'Default',
    containers: [
      {
        name: 'test',
        image,
        imagePullPolicy: 'IfNotPresent',
        command: nodeCommand(PROGRAM),
        terminationMessagePolicy: 'FallbackToLogsOnError',
        securityContext: UNPRIVILEGED,
      },
    ],
  };
  return {
    metadata: {
      name: podName,
      labels: { ...TEST_POD_LABELS, [OWNER_LABEL]: uid },
      annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' },
      ownerReferences: [{ apiVersion: API_VERSION, kind: 'NodeState', name, uid }],
    },
    spec,
  };
}
