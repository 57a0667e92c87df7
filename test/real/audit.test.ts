// The hardening guide, on a node that a drop-in and a flag have weakened.
import { beforeEach, expect, it } from 'vitest';
import { cli, IMAGE, showLogsOnFailure, useFleetLab } from './support/fleet.ts';
import { follow } from './support/guide.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { awaitKubelet } from './support/updater.ts';

const PROBE = `--probe ${IMAGE.join(' ')}`;
const DROP_IN = '/etc/kubelet.d/50-weak.conf';
const WEAKEN = `mkdir /etc/kubelet.d
printf 'apiVersion: kubelet.config.k8s.io/v1beta1\\nkind: KubeletConfiguration\\nreadOnlyPort: 10255\\nauthorization: {mode: AlwaysAllow}\\n' >${DROP_IN}
echo 'KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.d --anonymous-auth=true' >/etc/default/kubelet
chown 7:7 /etc/kubernetes/pki/ca.crt
systemctl restart kubelet`;
const FIXABLE = ['4.2.1', '4.2.2', '4.2.4', '4.2.12', '4.2.13', '4.2.14'];
const PROXY_FOLDER = '/var/lib/kube-proxy';

/** By control, then by node. */
async function audit(options = ''): Promise<Record<string, Record<string, any>>> {
  const { stdout, all } = await cli(`audit -o json ${options}`.trim());
  expect(stdout, all).toMatch(/^\{/);
  const byNode = (groups: any[]) => Object.fromEntries(groups.flatMap((g) => g.nodes.map((n: string) => [n, g])));
  return Object.fromEntries(JSON.parse(stdout).controls.map(({ id, groups }: any) => [id, byNode(groups)]));
}

const idsWith = (result: string, node: string, controls: Awaited<ReturnType<typeof audit>>) =>
  Object.keys(controls).filter((id) => controls[id][node].result === result);

/** What a client with no credentials gets from the kubelet itself. */
async function anonymousStatus(url: string): Promise<string> {
  return lab(['run', 'sh', '-c', `curl -sk --noproxy '*' -m 5 -o /dev/null -w '%{http_code}' ${url} || true`]);
}

/** As kubeadm runs it: in a pod, with its files in a ConfigMap. */
async function moveProxyIntoPod(node: string): Promise<void> {
  const config = {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    metricsBindAddress: '0.0.0.0:10249',
    clientConnection: { kubeconfig: `${PROXY_FOLDER}/kubeconfig` },
    // It only has to serve its metrics, and must leave the shared kernel's settings alone.
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
    oomScoreAdj: 0,
  };
  const kubeconfig = await onNode(node, 'systemctl stop kube-proxy; cat /etc/kube-proxy.conf');
  const metadata = { name: 'proxy' };
  const data = { config: JSON.stringify(config), kubeconfig };
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
  const folders = ['usr', 'lib', 'lib64', 'etc/alternatives'].map((path, index) => ({ name: `h${index}`, path }));
  const container = {
    name: 'proxy',
    image: 'lab.local/busybox:1',
    command: ['/usr/bin/kube-proxy', `--config=${PROXY_FOLDER}/config`, '--metrics-bind-address=127.0.0.1'],
    securityContext: { capabilities: { add: ['NET_ADMIN'] } },
    volumeMounts: [
      { name: 'config', mountPath: PROXY_FOLDER },
      { name: 'run', mountPath: '/run' },
      ...folders.map(({ name, path }) => ({ name, mountPath: `/${path}`, readOnly: true })),
    ],
  };
  const volumes = [
    { name: 'config', configMap: { name: 'proxy', defaultMode: 0o640 } },
    { name: 'run', emptyDir: {} },
    ...folders.map(({ name, path }) => ({ name, hostPath: { path: `/${path}` } })),
  ];
  const spec = { nodeName: node, hostNetwork: true, containers: [container], volumes };
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'Pod', metadata, spec });
}

describeInFull('audit, on one weakened node of two', 'cluster', () => {
  useFleetLab(2, 0);
  beforeEach(showLogsOnFailure);

  it('finds the weak values in /configz, and passes nothing that only the node shows', async () => {
    await onNode('node2', WEAKEN);
    await awaitKubelet('node2');
    await kubectl('label node node2 pool=web');
    expect(await anonymousStatus('https://10.77.0.12:10250/pods')).toBe('200');
    expect(await anonymousStatus('http://10.77.0.12:10255/pods')).toBe('200');

    const controls = await audit();
    expect(idsWith('fail', 'node2', controls)).toEqual(FIXABLE);
    expect(idsWith('fail', 'node1', controls)).toEqual(['4.2.12', '4.2.13', '4.2.14']);
    const files = Array.from({ length: 10 }, (_, index) => `4.1.${index + 1}`);
    expect(idsWith('unknown', 'node1', controls)).toEqual([...files, '4.2.7', '4.2.9', '4.3.1']);
  });

  it('names the layers and the files with a probe, and is not misled by an edit with no restart', async () => {
    await onNode('node1', 'echo "seccompDefault: true" >>/var/lib/kubelet/config.yaml');
    const controls = await audit(PROBE);
    expect.soft(controls['4.2.1'].node2).toMatchObject({ result: 'fail', layer: 'flag', file: '/etc/default/kubelet' });
    expect.soft(controls['4.2.4'].node2).toMatchObject({ result: 'fail', layer: 'drop-in', file: DROP_IN });
    expect.soft(controls['4.1.8']).toMatchObject({ node1: { result: 'pass' }, node2: { value: '7:7' } });
    expect.soft(controls['4.1.9'].node2.file).toBe(`/var/lib/kubelet/config.yaml, ${DROP_IN}`);
    expect.soft(controls['4.2.14'].node1).toMatchObject({ result: 'fail', layer: 'unknown' });
    expect.soft(controls['4.3.1'].node2.result).toBe('pass');
    expect.soft(idsWith('unknown', 'node2', controls)).toEqual([]);
    await onNode('node1', 'sed -i /^seccompDefault/d /var/lib/kubelet/config.yaml');
    await onNode('node2', 'chown 0:0 /etc/kubernetes/pki/ca.crt');
  });

  it('follows the guide to a node without the fixable failures, whose pods, logs and exec work', async () => {
    const quicken = "sed -i 's/^spec:$/&\\n  rollout: {stableFor: 2s, soak: 1s}/' hardening.yaml;";
    await follow('harden', { standIns: { 'cat hardening.yaml': `${quicken} cat hardening.yaml` } });
    await onNode('node2', `chmod 600 ${DROP_IN} /etc/kube-proxy.conf`);
    // The agent notices the new modes by itself.
    await eventually(async () => {
      const controls = await audit('-l pool=web');
      expect(idsWith('fail', 'node2', controls)).toEqual(['4.2.9']);
      expect(idsWith('unknown', 'node2', controls)).toEqual([]);
    }, 45);
    expect((await get('nodestate node2')).status.drift).toBeUndefined();
    expect(await anonymousStatus('https://10.77.0.12:10250/pods')).toBe('401');
    expect(await anonymousStatus('http://10.77.0.12:10255/pods')).toBe('000');
    expect((await audit())['4.2.13'].node1.result).toBe('fail');

    const container = { name: 'app', image: 'lab.local/busybox:1', command: ['sh', '-c', 'echo hello; sleep 999'] };
    const spec = { nodeName: 'node2', containers: [container] };
    await kubectl('create -f -', { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'app' }, spec });
    await kubectl('wait pod/app --for=condition=Ready --timeout=60s');
    expect(await kubectl('logs app')).toBe('hello\n');
    expect(await kubectl('exec app -- grep Seccomp: /proc/1/status')).toMatch(/Seccomp:\s+2/);
  });

  it('reads a kube-proxy that runs in a pod', async () => {
    await moveProxyIntoPod('node1');
    await eventually(async () => expect(await anonymousStatus('http://10.77.0.11:10249/metrics')).toBe('200'), 40);
    const controls = await audit(`-l pool!=web ${PROBE}`);
    expect(controls['4.3.1'].node1).toMatchObject({ result: 'fail', value: '0.0.0.0:10249' });
    expect(controls['4.1.3'].node1).toMatchObject({ value: '640', file: `${PROXY_FOLDER}/kubeconfig` });
  });
});
