// The pods of a test. Each is pinned, so that no scheduler or autoscaler reacts, and each has a deadline.
import type { Container, Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { nodeCommand, NOBODY, UNPRIVILEGED } from '../cluster/shared/code-bundle.ts';
import type { LoadOrder } from './load-order.ts';

export const ACCOUNT = 'load';
/** For a node to get round to starting a pod. */
export const START_ALLOWANCE_MS = 180_000;

/** These keep a process to a few megabytes and threads of its own. */
const SMALL_NODE = ['--jitless', '--no-expose-wasm', '--v8-pool-size=1', '--max-semi-space-size=1'];

export interface LoadImage {
  image: string;
  /** The text of load.ts, built. */
  loadProgram: string;
}

export type NamedPod = Pod & { metadata: { name: string } };

interface PodOptions {
  /** Without any, it is the first that a kubelet evicts. */
  requests?: Record<string, string>;
  hostNetwork?: boolean;
  container?: string;
}

function pod(name: string, node: string, lifeMs: number, container: Container, rest: Partial<PodSpec> = {}): NamedPod {
  return {
    metadata: { name },
    spec: {
      nodeName: node,
      restartPolicy: 'Never',
      activeDeadlineSeconds: Math.ceil((lifeMs + START_ALLOWANCE_MS) / 1000),
      terminationGracePeriodSeconds: 1,
      serviceAccountName: ACCOUNT,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      tolerations: [{ operator: 'Exists' }],
      securityContext: { fsGroup: NOBODY },
      containers: [{ ...container, securityContext: UNPRIVILEGED }],
      ...rest,
    },
  };
}

export function loadPod(
  name: string,
  node: string,
  order: LoadOrder,
  loadImage: LoadImage,
  options: PodOptions = {},
): NamedPod {
  const { requests = {}, hostNetwork = false, container: containerName = 'load' } = options;
  const isDisk = order.kind === 'disk';
  const container: Container = {
    name: containerName,
    image: loadImage.image,
    command: nodeCommand(loadImage.loadProgram, SMALL_NODE),
    env: [{ name: 'LOAD', value: JSON.stringify(order) }],
    resources: { requests },
    volumeMounts: isDisk ? [{ name: 'load', mountPath: '/load' }] : [],
  };
  const volumes = isDisk ? [{ name: 'load', emptyDir: {} }] : [];
  return pod(name, node, order.rampMs + order.holdMs, container, { hostNetwork, volumes });
}

/** A Guaranteed pod that does nothing: what a node ought to protect. */
export function bystanderPod(name: string, node: string, lifeMs: number, { image }: LoadImage): NamedPod {
  const amounts = { cpu: '50m', memory: '32Mi', 'ephemeral-storage': '16Mi' };
  const command = ['sleep', String(Math.ceil(lifeMs / 1000))];
  return pod(name, node, lifeMs, {
    name: 'bystander',
    image,
    command,
    resources: { requests: amounts, limits: amounts },
  });
}
