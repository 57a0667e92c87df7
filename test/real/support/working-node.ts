// Judges whether a lab node works and is as it was found, without asking nodetailor.
import { randomUUID } from 'node:crypto';
import { eventually, get, isReady, kubectl, lab, onNode } from './lab.ts';

/** The API server answers plain HTTP with a 400, which shows that packets went both ways. */
const REACH_API = `printf 'GET / HTTP/1.0\\r\\n\\r\\n' | timeout 4 nc -w 3 $KUBERNETES_SERVICE_HOST 443 | grep -q HTTP`;

const SNAPSHOT = `
  places='/etc /opt /usr/local /usr/lib/cni/loopback /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env'
  find $places -printf '%p %y %m %U %l\\n'
  find $places -type f -exec sha256sum {} +
  sysctl -a -r '^net[.](core[.]somaxconn|ipv4[.](ip_(forward|local_port_range)$|conf[.](all|eth0|cni0)[.](forwarding|arp_ignore)$))'
  systemctl list-units --no-legend --plain --state=active,activating,failed --type=service,timer,path | awk '{ print $1, $3 }'`;

async function startPod(name: string, node: string, container: object, restartPolicy: string): Promise<void> {
  const containers = [{ name: 'main', image: 'lab.local/busybox:1', ...container }];
  const placement = { nodeName: node, tolerations: [{ operator: 'Exists' }] };
  const spec = { containers, ...placement, restartPolicy, terminationGracePeriodSeconds: 0 };
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
}

/** Fails unless the node is Ready, and a new pod starts on it and reaches the API service. */
export async function expectNewPodToWork(node: string, seconds = 40): Promise<void> {
  const name = `new-${node}-${randomUUID().slice(0, 8)}`;
  await startPod(name, node, { command: ['sh', '-c', `until ${REACH_API}; do sleep 1; done`] }, 'Never');
  try {
    await kubectl(`wait pod/${name} --for=jsonpath={.status.phase}=Succeeded --timeout=${seconds}s`);
  } catch (error) {
    const events = await kubectl(`get events --field-selector involvedObject.name=${name}`);
    const { phase } = (await get(`pod ${name}`)).status;
    throw new Error(`A new pod on ${node} is ${phase}, and has not reached the API:\n${events}`, { cause: error });
  } finally {
    await kubectl(`delete pod ${name} --wait=false`);
  }
  await eventually(() => isReady(node), seconds);
}

/** Starts a workload that no change may harm. It asks for 400Mi, so a large static pod would preempt it. */
export async function startResident(node: string): Promise<void> {
  const container = { command: ['sleep', '99999'], resources: { requests: { memory: '400Mi' } } };
  await startPod(`resident-${node}`, node, container, 'Always');
  await kubectl(`wait pod/resident-${node} --for=condition=Ready --timeout=3m`);
}

/** Fails unless that workload's first container still runs, and reaches the API service. */
export async function expectResidentUnharmed(node: string): Promise<void> {
  await eventually(() => lab(['kubectl', 'exec', `resident-${node}`, '--', 'sh', '-c', REACH_API]), 20);
  const { status } = await get(`pod resident-${node}`);
  if (status.phase !== 'Running' || status.containerStatuses[0].restartCount !== 0) {
    throw new Error(`The workload on ${node} was harmed: ${JSON.stringify(status)}`);
  }
}

/** The node's files, modes, links, running units and the sysctls that the tests set, a line for each. */
export async function snapshot(node: string): Promise<string[]> {
  return (await onNode(node, SNAPSHOT)).trim().split('\n');
}

export async function changesSince(before: string[], node: string): Promise<string[]> {
  const after = await snapshot(node);
  return [
    ...before.filter((line) => !after.includes(line)).map((line) => `- ${line}`),
    ...after.filter((line) => !before.includes(line)).map((line) => `+ ${line}`),
  ];
}

/** For a test that has failed, since the logs are gone with the lab. */
export async function describeNode(node: string): Promise<string> {
  const script = 'tail -n 12 /var/lib/nodetailor/log; systemctl is-active containerd kubelet || true';
  const state = get(`nodestate ${node}`).then(({ spec, status }) =>
    JSON.stringify({ spec, status: { ...status, report: undefined } }),
  );
  const parts = await Promise.all([onNode(node, script).catch(String), state.catch(String)]);
  return `--- ${node}\n${parts.join('')}\n`;
}
