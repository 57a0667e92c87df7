// No drain without consent, and no loss without its field, on real nodes. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, awaitCondition, awaitPhase, cli, kubeletConfig } from './support/fleet.ts';
import { showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { configz, eventually, get, kubectl, lab } from './support/lab.ts';
import { runWorkload } from './support/updater.ts';

const PLAIN = { maxPods: 60 };
const STATIC = { ...PLAIN, cpuManagerPolicy: 'static', reservedSystemCPUs: '0' };

const policy = async (node = 'node1') => (await configz(node)).cpuManagerPolicy;
const uids = async (selector = '') => (await get(`pods ${selector}`.trim())).items.map((pod: any) => pod.metadata.uid);
const setRollout = (rollout: object) =>
  kubectl(`patch nodeprofile workers --type merge -p ${JSON.stringify({ spec: { rollout } })}`);

async function deploy(name: string, node: string, spec: object = {}): Promise<void> {
  const labels = { app: name };
  const containers = [{ name, image: 'lab.local/busybox:1', command: ['sleep', '9999'] }];
  const pod = {
    nodeSelector: { 'kubernetes.io/hostname': node },
    terminationGracePeriodSeconds: 0,
    containers,
    ...spec,
  };
  await kubectl('apply -f -', {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  });
  await kubectl(`rollout status deployment/${name}`);
}

describeReal('drains and consent', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);

  it('blocks a node whose pods would lose data, before any cordon, until both fields allow it', async () => {
    await apply(kubeletConfig(PLAIN));
    await deploy('web', 'node1');
    await deploy('cache', 'node1', { volumes: [{ name: 'scratch', emptyDir: {} }] });
    await runWorkload('shell', 'node1');
    const before = await uids();

    const { status, stdout, stderr } = await tryApply(kubeletConfig(STATIC));
    expect(stdout).toMatch(/blocked +node1 .*default\/shell.*rollout\.evictUnmanagedPods/);
    expect(stdout).toMatch(/blocked +node1 .*default\/cache-.*rollout\.deleteEmptyDirData/);
    expect(status).toEqual(1);
    expect(stderr).toEqual(expect.stringContaining('DrainBlocked'));
    expect((await cli('status workers')).stdout).toMatch(/Blocked node1: .*default\/shell.*default\/cache-/);

    await setRollout({ evictUnmanagedPods: true });
    await eventually(async () => expect((await awaitPhase('node1', 'Blocked')).message).not.toContain('shell'));
    expect(await uids()).toEqual(before);
    expect(await policy()).toEqual('none');
    expect(await kubectl('get events -A')).not.toMatch(/Draining|NodeNotSchedulable/);

    await setRollout({ deleteEmptyDirData: true });
    await succeeds(cli('status workers --wait'));
    expect(await policy()).toBe('static');
    expect((await uids()).filter((uid: string) => before.includes(uid))).toEqual([]);
    await kubectl('delete deployment cache --cascade=foreground');
    await kubectl('rollout status deployment/web');
  });

  it.runIf(FULL)('shows the plan of a rollback, asks before its drain, and never returns to what it left', async () => {
    const before = await uids('-l app=web');
    expect((await succeeds(cli('rollback workers --dry-run'))).stdout).toContain('Cost: 1 drain');
    const unasked = await cli('rollback workers');
    expect(unasked.status).toEqual(2);
    expect(unasked.stderr).toEqual(expect.stringContaining('add --yes'));
    expect(await uids('-l app=web')).toEqual(before);
    expect((await get('nodeprofile workers')).status.revision).toEqual(2);

    await succeeds(cli('rollback workers --yes'));
    const again = await cli('rollback workers --yes');
    expect(again.status).toEqual(1);
    expect(again.stderr).toEqual(expect.stringContaining('--to'));
    expect(await policy()).toEqual('none');
    await kubectl('rollout status deployment/web');
  });

  it.runIf(FULL)('drains for a profile from kubectl only once it says rollout.drain', async () => {
    const before = await uids('-l app=web');
    await kubectl('apply -f -', kubeletConfig(STATIC));
    const { message } = await awaitCondition('workers', 'Degraded', 'CostNotConfirmed');
    expect(message).toMatch(/node1 needs a drain.*rollout\.drain: Auto/);
    expect(await uids('-l app=web')).toEqual(before);
    expect(await policy()).toEqual('none');
    await setRollout({ drain: 'Auto' });
    await succeeds(cli('status workers --wait'));
    expect(await policy()).toBe('static');
    await setRollout({ drain: null });
  });

  it.runIf(FULL)('lets a new node with no workloads join with no consent, and holds one that has some', async () => {
    await lab(['add', 'node2']);
    await deploy('late', 'node2');
    const before = await uids('-l app=late');
    await kubectl('label node node2 pool=a');
    expect((await awaitCondition('workers', 'Degraded', 'CostNotConfirmed')).message).toContain('node2 needs a drain');
    expect(await uids('-l app=late')).toEqual(before);
    expect((await get('node node2')).spec.unschedulable).toEqual(undefined);

    await kubectl('delete deployment late');
    await awaitPhase('node2', 'Updated');
    expect(await policy('node2')).toEqual('static');
    expect((await get('nodestate node2')).spec.turn.skips).toEqual('joining');
  });

  it.runIf(FULL)('drains after kubectl delete only once the plan of the deletion is confirmed', async () => {
    const before = await uids('-l app=web');
    await kubectl('delete nodeprofile workers --wait=false');
    const { message } = await awaitCondition('workers', 'Degraded', 'CostNotConfirmed');
    expect(message).toEqual(expect.stringContaining('nodetailor delete workers'));
    expect(await uids('-l app=web')).toEqual(before);
    await succeeds(cli('delete workers --yes'));
    expect(await policy()).toEqual('none');
    expect(await policy('node2')).toEqual('none');
  });
});
