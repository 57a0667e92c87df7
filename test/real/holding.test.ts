// Pauses, holds and awaited pods on real nodes, and where the real scheduler puts evicted pods. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { cli, kubeletConfig, nodeStatus, showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl } from './support/lab.ts';
import { runWorkload } from './support/updater.ts';

const NODES = ['node1', 'node2', 'node3'];
const ROLLOUT = { waitForPods: { matchLabels: { job: 'training' } }, testPod: 'Skip' };
const FIRST = kubeletConfig({ maxPods: 60 }, { rollout: ROLLOUT });
const SECOND = kubeletConfig({ maxPods: 61 }, { rollout: { ...ROLLOUT, drain: 'Always' } });

const maxPods = () => Promise.all(NODES.map(async (node) => (await configz(node)).maxPods));
const taintsAndCordons = async () =>
  (await get('nodes')).items.flatMap(({ spec }: any) => [...(spec.taints ?? []), spec.unschedulable ?? []].flat());

describeInFull('holding a rollout back', 'cluster', () => {
  useFleetLab(3, 3);
  beforeEach(showLogsOnFailure);

  it('passes over a held node and one that runs an awaited pod, and does not call that success', async () => {
    await kubectl('annotate node node1 nodetailor.dev/hold=bad-disk');
    await runWorkload('train', 'node2', {}, { restartPolicy: 'Never' });
    await kubectl('label pod train job=training');
    const { status, stdout, all } = await tryApply(FIRST);
    expect(stdout).toMatch(/waits +node1 +held by nodetailor.dev\/hold: bad-disk/);
    expect(stdout).toMatch(/waits +node2 +.*default\/train \(rollout.waitForPods\)/);
    expect(status, all).toBe(3);
    expect(await maxPods()).toEqual([110, 110, 60]);
    expect(await taintsAndCordons()).toEqual([]);
    expect((await cli('status workers')).stdout).toMatch(
      /node1 +Waiting .*bad-disk\n +node2 +Waiting .*default\/train/,
    );
  });

  it('stays paused through apply and kubectl apply, until resume', async () => {
    await succeeds(cli('pause workers --reason incident-4711'));
    await kubectl('annotate node node1 nodetailor.dev/hold-');
    // The pod fails, and stays on the node.
    await kubectl('patch pod train --type merge -p {"spec":{"activeDeadlineSeconds":1}}');
    const again = await tryApply(FIRST);
    expect(again.stdout).toContain('workers is paused (incident-4711)');
    expect(again.status, again.all).toBe(1);
    await kubectl('apply -f -', FIRST);
    expect((await cli('status workers')).stdout).toMatch(/paused: incident-4711[^]*nodetailor resume workers/);
    expect(await maxPods()).toEqual([110, 110, 60]);

    await eventually(async () => (await get('pod train')).status.phase === 'Failed');
    await succeeds(cli('resume workers'));
    await succeeds(cli('status workers --wait'));
    expect(await maxPods()).toEqual([60, 60, 60]);
    const { metadata, status } = await get('nodeprofile workers');
    expect(status.revision).toBe(1);
    expect(metadata.annotations).not.toHaveProperty(['nodetailor.dev/pause-reason']);
  });

  it('moves evicted pods to the node that has changed, and does not drain one with a protected pod', async () => {
    await kubectl('create deployment web --image lab.local/busybox:1 --replicas 0 -- sleep 9999');
    const template = { spec: { terminationGracePeriodSeconds: 0 } };
    await kubectl(`patch deployment web -p ${JSON.stringify({ spec: { replicas: 6, template } })}`);
    await kubectl('rollout status deployment/web');
    await runWorkload('batch', 'node3');
    await kubectl('annotate pod batch karpenter.sh/do-not-disrupt=true');

    const { status, stdout, all } = await tryApply(SECOND);
    expect(stdout).toMatch(/waits +node3 +.*default\/batch \(karpenter.sh\/do-not-disrupt\)/);
    expect(status, all).toBe(3);
    expect(await maxPods()).toEqual([61, 61, 60]);
    expect(await taintsAndCordons()).toEqual([]);
    expect((await nodeStatus('node3')).message).toContain('default/batch');
    const drainedAt = Date.parse((await get('nodestate node2')).spec.turn.at) - 1000;
    const moved = (await get('pods -l app=web')).items.filter(
      ({ metadata }: any) => Date.parse(metadata.creationTimestamp) >= drainedAt,
    );
    expect(moved.length).toBeGreaterThan(1);
    expect(new Set(moved.map(({ spec }: any) => spec.nodeName))).toEqual(new Set(['node1']));

    await kubectl('delete pod batch');
    await succeeds(cli('status workers --wait'));
    expect(await maxPods()).toEqual([61, 61, 61]);
    await eventually(async () => expect(await taintsAndCordons()).toEqual([]), 10);
  });
});
