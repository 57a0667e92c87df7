// What apply installs, what its pods displace, and what kubectl shows of drift and state, in a real cluster.
import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { run, scratch } from '../support/run.ts';
import {
  apply,
  awaitPhase,
  cli,
  IMAGE,
  ownPods,
  profile,
  showLogsOnFailure,
  succeeds,
  tryApply,
  useFleetLab,
} from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, onNode } from './support/lab.ts';

const withFile = (content: string, rest: object = {}) =>
  profile({ files: [{ path: '/etc/greeting', content }], labels: { 'example.com/tier': 'gold' }, ...rest });
const workloads = async () => (await get('pods -l app=filler')).items.map((pod: any) => pod.status.phase);
const stateColumn = async () => (await kubectl('get nodestates node1 --no-headers')).split(/ +/)[1];
const showsState = async (phase: string) => {
  await awaitPhase('node1', phase);
  await eventually(async () => expect(await stateColumn()).toBe(phase), 15);
};
const eventsOf = async (reason: string) =>
  (await get(`events --field-selector reason=${reason}`)).items.map((event: any) => event.message);

async function changeKubelet(line: string): Promise<void> {
  const key = line.split(':')[0];
  await onNode(
    'node1',
    `cd /var/lib/kubelet; sed -i '/^${key}:/d' config.yaml; cat >>config.yaml; systemctl restart kubelet`,
    `${line}\n`,
  );
}

async function counted(name: string): Promise<number> {
  const { holderIdentity } = (await get('lease controller -n nodetailor')).spec;
  const leader = (await ownPods('controller')).find(({ metadata }) => holderIdentity.startsWith(metadata.name));
  const metrics = await kubectl(
    `get --raw /api/v1/namespaces/nodetailor/pods/${leader.metadata.name}:8080/proxy/metrics`,
  );
  return Number(new RegExp(`^nodetailor_${name}\\{profile="workers"\\} (\\d+)`, 'm').exec(metrics)?.[1]);
}

describeInFull('in a cluster of one node', 'cluster', () => {
  useFleetLab(1, 1);

  it('lists what it would install before it asks, and installs nothing without a yes', async () => {
    const { status, stderr } = await cli(`apply - ${IMAGE.join(' ')}`, withFile('one'));
    expect(status).toBe(2);
    expect(stderr).toMatch(/DaemonSet agent +a privileged pod[^]*the pod webhook[^]*--no-webhook[^]*add --yes/);
    expect(await kubectl('get namespaces -o name')).not.toContain('nodetailor');
  });

  it('preempts nothing on a full node, says why it waits, and goes on once there is room', async () => {
    showLogsOnFailure();
    // With a place for the controller's two pods, and none for the agent.
    const running = (await get('pods -A --field-selector spec.nodeName=node1')).items.length;
    await changeKubelet(`maxPods: ${running + 3 + 2}`);
    await eventually(async () => (await get('node node1')).status.allocatable.pods === String(running + 5));
    const container = { name: 'main', image: IMAGE[1], command: ['sleep', '9999'] };
    for (const name of ['a', 'b', 'c']) {
      const spec = { containers: [container], terminationGracePeriodSeconds: 0 };
      await kubectl('create -f -', {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name, labels: { app: 'filler' } },
        spec,
      });
    }
    await kubectl('wait pods -l app=filler --for=condition=Ready --timeout=60s');

    await apply(withFile('one'), '--no-webhook --no-wait');
    await eventually(async () => {
      const [agent] = await ownPods('agent');
      expect(agent.status.conditions[0].message).toMatch(/Too many pods.*preemptionPolicy=Never/);
    });
    expect(await workloads()).toEqual(['Running', 'Running', 'Running']);
    expect((await cli('status workers')).all).toMatch(/on node1, the pod agent-.*preempts no workload/);
    await kubectl('delete pods -l app=filler');
    await succeeds(cli('status workers --wait --timeout 2m'));
    await showsState('Updated');
    expect(await ownPods('test-pod')).toEqual([]);
  });

  it('remembers --no-webhook through an upgrade', async () => {
    await succeeds(cli('install'));
    expect((await get('mutatingwebhookconfigurations')).items).toEqual([]);
  });

  it('leaves an Event and a count for a drift and for its repair, and shows kubectl the wait between', async () => {
    showLogsOnFailure();
    expect([await eventsOf('Drifted'), await counted('drift_detected_total')]).toEqual([[], 0]);
    await kubectl('patch nodeprofile workers --type merge -p {"spec":{"rollout":{"paused":true}}}');
    await onNode('node1', 'echo other >/etc/greeting');
    await showsState('Waiting');
    await eventually(async () => expect(await eventsOf('Drifted')).toEqual([expect.stringContaining('/etc/greeting')]));
    expect(await counted('drift_repaired_total')).toBe(0);
    await kubectl('patch nodeprofile workers --type merge -p {"spec":{"rollout":{"paused":null}}}');
    await showsState('Updated');
    await kubectl('label node node1 example.com/tier-');
    await eventually(async () => expect(await eventsOf('DriftRepaired')).toHaveLength(2));
    expect((await eventsOf('DriftRepaired')).join()).toContain('label example.com/tier');
    expect([await counted('drift_detected_total'), await counted('drift_repaired_total')]).toEqual([2, 2]);
  });

  it('writes no profile that Flux manages, also as a kubectl plugin', async () => {
    await kubectl('label nodeprofile workers kustomize.toolkit.fluxcd.io/name=nodes');
    const { generation } = (await get('nodeprofile workers')).metadata;
    const commands = ['rollback workers --to 1', 'delete workers --yes', 'pause workers', 'uninstall --restore --yes'];
    for (const ran of [await tryApply(withFile('two')), ...(await Promise.all(commands.map((each) => cli(each))))]) {
      expect([ran.status, ran.stderr], ran.all).toEqual([1, expect.stringMatching(/managed by Flux[^]*--force/)]);
    }
    expect((await get('nodeprofile workers')).metadata.generation).toBe(generation);
    await apply(withFile('one'));
    const forced = await apply(withFile('one', { rollout: { soak: '3s' } }), '--force');
    expect(forced.stderr).toContain('Warning: workers is managed by Flux');

    const folder = scratch();
    const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));
    symlinkSync(resolve(bin['kubectl-nodetailor']), join(folder, 'kubectl-nodetailor'));
    const plugin = (...args: string[]) =>
      run('lab/lab.sh', ['run', 'kubectl', 'nodetailor', ...args], { env: { PATH: `${folder}:${process.env.PATH}` } });
    expect((await plugin('status')).stdout).toMatch(/node1 +Updated/);
    expect((await plugin('status', '--help')).stdout).toContain('Usage: kubectl nodetailor status');
  });

  it('brings the agent back on a node under disk pressure', async () => {
    showLogsOnFailure();
    // The controller would have another node to go to.
    await kubectl(
      'patch deployment controller -n nodetailor -p {"spec":{"template":{"spec":{"priorityClassName":"system-cluster-critical"}}}}',
    );
    await kubectl('rollout status deployment/controller -n nodetailor --timeout=90s');
    await changeKubelet('evictionHard: {"nodefs.available": "99.9%"}');
    await eventually(async () => {
      const agents = (await ownPods('agent')).map(({ metadata, spec, status }) => [
        metadata.ownerReferences?.[0].kind,
        spec.priorityClassName,
        status.phase,
      ]);
      expect(agents).toEqual([['DaemonSet', 'system-node-critical', 'Running']]);
    }, 120);
    expect(await eventsOf('AgentRescued')).not.toEqual([]);
  });
});
