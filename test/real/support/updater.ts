// Drives `cri modify-kubelet` in the lab, as a pipeline would.
import { beforeAll } from 'vitest';
import { CLI, output } from '../../support/run.ts';
import { eventually, get, kubectl, lab, onNode, useLab } from './lab.ts';

export const DAEMON_SET = 'ds/kubelet-config-updater -n kube-system';
const QUICK = ['--image', 'lab.local/node:1', '--stable-for', '3s', '--verify-timeout', '25s'];

/** A cluster whose nodes have the Node.js image, and carry the label and taint of the seed's test nodes. */
export function useUpdaterLab(nodes: number, env: Record<string, string> = {}): void {
  useLab(nodes, env);
  beforeAll(async () => {
    await output('lab/node-image.sh', []);
    await kubectl('label nodes --all cri-resource-consume=true');
    await kubectl('taint nodes --all cri-resource-consume=true:NoSchedule');
  });
}

/** Applies the manifests for these flags, or those of a revert, and does not wait. */
export async function submit(flags: string | undefined, ...options: string[]): Promise<void> {
  const what = flags === undefined ? ['--revert'] : ['--custom_kubelet_config', flags];
  await kubectl(
    'apply -f -',
    await output(process.execPath, [CLI, 'cri', 'modify-kubelet', ...what, ...QUICK, ...options]),
  );
}

export async function rolledOut(seconds = 120): Promise<void> {
  try {
    await kubectl(`rollout status ${DAEMON_SET} --timeout=${seconds}s`);
  } catch (error) {
    const logs = await kubectl('logs -n kube-system -l app=kubelet-config-updater --prefix --ignore-errors').catch(
      String,
    );
    throw new Error(`The rollout did not finish: ${JSON.stringify(await turns())}\n${logs}`, { cause: error });
  }
}

export async function modify(flags: string | undefined, ...options: string[]): Promise<void> {
  await submit(flags, ...options);
  await rolledOut();
}

export async function turns(): Promise<{ node: string; change: string; failure?: string }[]> {
  const { metadata } = await get('lease kubelet-config-updater -n kube-system');
  return JSON.parse(metadata.annotations['nodetailor.dev/turns'] ?? '[]');
}

/** Submits flags that have to fail, and returns the report. */
export async function failureOf(flags: string, ...options: string[]): Promise<{ node: string; failure: string }> {
  const earlier = await turns().catch(() => []);
  await submit(flags, ...options);
  const isNew = (turn: any) => turn.failure && !earlier.some(({ change }) => change === turn.change);
  return (await eventually(async () => (await turns()).find(isNew) ?? false)) as any;
}

export async function agentOn(node: string): Promise<any> {
  const { items } = await get(
    `pods -n kube-system -l app=kubelet-config-updater --field-selector spec.nodeName=${node}`,
  );
  return items.find((pod: any) => !pod.metadata.deletionTimestamp);
}

export async function logOn(node: string, container?: string): Promise<string> {
  return kubectl(`logs -n kube-system ${(await agentOn(node)).metadata.name}${container ? ` -c ${container}` : ''}`);
}

export async function removeAgents(): Promise<void> {
  await kubectl(`delete ${DAEMON_SET} --cascade=foreground`);
}

export async function kubeletPid(node: string): Promise<string> {
  return (await onNode(node, 'systemctl show --value -p MainPID kubelet')).trim();
}

/** Every path on the node with our name in it. The runtime keeps a container's own files for a while after it has gone. */
export function traces(node: string): Promise<string> {
  return onNode(
    node,
    "find /etc /run /var/lib -path /var/lib/containerd -prune -o -name '*nodetailor*' -print 2>/dev/null || true",
  );
}

export async function awaitKubelet(node: string): Promise<void> {
  await eventually(() => lab(['kubectl', 'get', '--raw', `/api/v1/nodes/${node}/proxy/healthz`]));
}

/** A pod that tolerates the test nodes' taint. */
export async function runWorkload(
  name: string,
  node: string,
  container: object = {},
  spec: object = {},
): Promise<void> {
  const containers = [{ name: 'main', image: 'lab.local/busybox:1', command: ['sleep', '9999'], ...container }];
  const placement = { nodeName: node, tolerations: [{ operator: 'Exists' }], terminationGracePeriodSeconds: 0 };
  await kubectl('apply -f -', {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: { containers, ...placement, ...spec },
  });
  await kubectl(`wait --for=condition=Ready pod/${name} --timeout=60s`);
}
