import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { beforeAll, expect, it } from 'vitest';
import { profile } from '../support/documents.ts';
import { CLI, output } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, nodetailorInLab, onNode, useLab } from './support/lab.ts';
import { awaitKubelet, kubeletPid, runWorkload, traces } from './support/updater.ts';

const NODES = ['node1', 'node2'];
const PROBE = ['--probe', '--image', 'lab.local/node:1'];

/** Two pools as on AKS, of which only the first has a reservation. Each node has an identity of its own. */
const FLAGS: Record<string, string> = {
  node1: '--max-pods=30 --kube-reserved=cpu=100m,memory=250Mi --provider-id=lab://1 --node-labels=pool=a',
  node2: '--max-pods=30 --provider-id=lab://2 --node-labels=pool=b',
};

/** SHOW_OUTPUT=1 prints what a user would see. */
async function nodetailor(args: string[], spec?: object) {
  const nodeSelector = { matchLabels: { tier: 'batch' } };
  const ran = await nodetailorInLab(args, {
    input: spec && JSON.stringify(profile({ nodeSelector, ...spec }, 'batch')),
  });
  if (process.env.SHOW_OUTPUT && !args.includes('json')) {
    process.stdout.write(`$ nodetailor ${args.join(' ')}\n${ran.stdout}${ran.stderr}[exit ${ran.status}]\n\n`);
  }
  return ran;
}

async function json(args: string[], spec?: object) {
  const { stdout, stderr } = await nodetailor([...args, '-o', 'json'], spec);
  if (stdout === '') throw new Error(stderr);
  return JSON.parse(stdout);
}

async function expectNothingLeft(): Promise<void> {
  expect((await get('pods -A -l app.kubernetes.io/name=nodetailor')).items).toEqual([]);
  const { items } = await get('namespaces -l app.kubernetes.io/name=nodetailor');
  expect(items.filter(({ metadata }: any) => !metadata.deletionTimestamp)).toEqual([]);
}

describeInFull('inspect and plan, with nothing installed', 'cluster', () => {
  useLab(2);
  beforeAll(async () => {
    await output('lab/node-image.sh', []);
    await kubectl('label nodes --all tier=batch');
  });

  it('finds one configuration on nodes that were joined alike', async () => {
    const { status, stdout } = await nodetailor(['inspect']);
    expect(stdout).toContain('2 nodes: 1 configuration, 0 unread   (facts from /configz)');
    expect(status).toBe(0);
    expect((await json(['inspect', '-l', 'kubernetes.io/hostname in (node2)'])).groups[0].nodes).toEqual(['node2']);
    expect((await nodetailor(['inspect', '-l', 'a b'])).status).toBe(2);
    expect((await nodetailor(['inspect', '-l', 'tier=none'])).stderr).toContain('no node matches');
  });

  it('shows the reservation that one pool lacks, and with --probe the file that sets it', async () => {
    for (const node of NODES) {
      await onNode(node, `echo 'KUBELET_EXTRA_ARGS=${FLAGS[node]}' >/etc/default/kubelet; systemctl restart kubelet`);
    }
    await Promise.all(NODES.map(awaitKubelet));

    const { differences } = await json(['inspect']);
    expect(differences.map(({ name, values }: any) => [name, ...values.map(({ value }: any) => value)])).toEqual([
      ['kubeReserved.cpu', '100m', undefined],
      ['kubeReserved.memory', '250Mi', undefined],
    ]);

    const { status, stdout } = await nodetailor(['inspect', ...PROBE]);
    expect(stdout).toMatch(/kubeReserved\.memory +A +250Mi +flag in \/etc\/default\/kubelet\n +B +unset/);
    expect(stdout).toContain('cgroup v1');
    expect(status).toBe(0);
    await expectNothingLeft();
  });

  it('lists what 1.35 would break, and admits what it cannot see without probes', async () => {
    const blind = await nodetailor(['inspect', '--kubelet-version', '1.35']);
    expect(blind.stdout).toContain('0 errors, 0 warnings in what could be seen');
    expect(blind.status).toEqual(1);
    expect(blind.stdout).toEqual(expect.stringContaining('Not checked on 2 nodes: flags'));

    const { status, stdout } = await nodetailor(['inspect', '--kubelet-version', '1.35', ...PROBE]);
    expect(stdout).toMatch(
      /--pod-infra-container-image was removed.*\n +in \/var\/lib\/kubelet\/kubeadm-flags.env, on 2 nodes/,
    );
    expect(stdout).toMatch(/error: .*cgroup v1/);
    expect(status).toBe(1);
  });

  it('plans from /configz and from probes alike, and changes nothing', async () => {
    const pids = await Promise.all(NODES.map(kubeletPid));
    const spec = {
      kubelet: { config: { kubeReserved: { memory: '250Mi' }, evictionHard: { 'memory.available': '150Mi' } } },
      sysctls: { 'net.core.somaxconn': '2048' },
      dedicatedTo: ['example.com/gpu'],
    };
    const blind = await nodetailor(['plan', '-', '--detailed-exitcode'], spec);
    expect(blind.stdout).toContain('Selects 2 of 2 nodes: 2 change, 0 refused, 0 unknown   (facts from /configz)');
    expect(blind.stdout).toContain('Order: node1, soak 1m, then 1 at a time.   Undo: nodetailor delete batch');
    expect(blind.status).toBe(3);

    const valuesOf = ({ nodes }: any) =>
      nodes.map(({ settings }: any) => settings.map(({ name, before, after }: any) => [name, before, after]));
    const threshold = ['evictionHard.memory.available', '100Mi', '150Mi'];
    const expected = [[threshold], [threshold, ['kubeReserved.memory', undefined, '250Mi']]];
    expect(valuesOf(await json(['plan', '-'], spec))).toEqual(expected);
    expect(valuesOf(await json(['plan', '-', ...PROBE], spec))).toEqual(expected);

    expect(await Promise.all(NODES.map(kubeletPid))).toEqual(pids);
    expect(await Promise.all(NODES.map(traces))).toEqual(['', '']);
    await expectNothingLeft();
  });

  it("plans the config_path that a mirror needs, from the daemon's own value", async () => {
    const registries = [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }];
    const { status, stdout } = await nodetailor(['plan', '-', ...PROBE], { registries });
    expect(stdout).toMatch(/containerd registry\.config_path +"" +\/etc\/containerd\/certs\.d\n[^]*Cost: 2 restart/);
    expect(status).toBe(0);
  });

  it('names the budget that would block a drain, and the pod that a drain must spare', async () => {
    await runWorkload('db-0', 'node2');
    await kubectl('label pod db-0 app=db');
    await kubectl('create poddisruptionbudget db --selector app=db --min-available 1');
    const config = { cpuManagerPolicy: 'static', reservedSystemCPUs: '0', maxPods: 40 };
    const { status, stdout } = await nodetailor(['plan', '-', ...PROBE], { kubelet: { config } });
    expect(stdout).toMatch(/maxPods +30 +40 +flag in \/etc\/default\/kubelet/);
    expect(stdout).toContain('Cost: 2 drain');
    expect(stdout).toMatch(/blocked +node2 +budget default\/db allows 0 disruptions \(db-0\)/);
    expect(stdout).toMatch(/blocked +node2 +.*default\/db-0.*rollout\.evictUnmanagedPods/);
    expect(status).toBe(0);
  });

  it('says why a probe cannot start', async () => {
    const { status, stdout } = await nodetailor(['inspect', '--probe', '--image', 'Not/An/Image']);
    expect(stdout).toMatch(/unread +node1, node2 +.*InvalidImageName/);
    expect(status).toBe(1);
    await expectNothingLeft();
  });

  it('never shows an unread node as fine', async () => {
    await onNode('node2', 'systemctl stop kubelet');
    const inspected = await nodetailor(['inspect']);
    expect(inspected.stdout).toMatch(/unread +node2 +.*connection refused/);
    expect(inspected.status).toBe(1);

    const planned = await nodetailor(['plan', '-'], { kubelet: { config: { maxPods: 40 } } });
    expect(planned.stdout).toContain('1 change, 0 refused, 1 unknown');
    expect(planned.status).toBe(1);
  });

  it('removes its probes when it is interrupted, even from a node whose kubelet is down', async () => {
    // The lab's script stays between us and the command, so the command says who it is.
    const announce = ['sh', '-c', 'echo $$; exec "$@"', 'sh', process.execPath, CLI, 'inspect', ...PROBE];
    const child = spawn('lab/lab.sh', ['run', ...announce]);
    const ended = once(child, 'close');
    const pid = Number(String(await once(child.stdout, 'data')));
    const waiting = 'pods -A -l app.kubernetes.io/name=nodetailor --field-selector spec.nodeName=node2';
    await eventually(async () => (await get(waiting)).items.length > 0, 20);
    process.kill(pid, 'SIGINT');
    expect((await ended)[0]).not.toBe(0);

    await expectNothingLeft();
    await eventually(async () => !(await kubectl('get namespaces,configmaps -A')).includes('nodetailor'), 40);
  });
});
