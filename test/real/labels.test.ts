// Labels and taints on a real node. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, cli, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { get, kubectl, onNode } from './support/lab.ts';

const BATCH = { key: 'example.com/batch', value: 'true', effect: 'NoSchedule' };
const EVICTING = { key: 'example.com/only', effect: 'NoExecute' };
const kubeletPid = () => onNode('node1', 'systemctl show -p MainPID kubelet');

describeInFull('labels and taints', 'cluster', () => {
  useFleetLab(2, 1);
  beforeEach(showLogsOnFailure);
  let pid = '';

  it('reach a running node', async () => {
    pid = await kubeletPid();
    await kubectl('label node node1 tier=tin');
    const kubelet = { flags: { 'node-labels': 'rack=7' }, config: { registerWithTaints: [EVICTING] } };
    await apply(profile({ labels: { tier: 'gold', 'node-role.kubernetes.io/batch': '' }, taints: [BATCH], kubelet }));
    const { metadata, spec } = await get('node node1');
    expect(metadata.labels).toMatchObject({ tier: 'gold', rack: '7', 'node-role.kubernetes.io/batch': '' });
    expect(spec.taints).toEqual([BATCH]);
  });

  it('refuse a label that a selector would follow', async () => {
    const { status, all } = await cli('plan -', profile({ labels: { 'node-role.kubernetes.io/master': '' } }));
    expect([status, all]).toEqual([1, expect.stringContaining('would change which profiles select the node')]);
  });

  it('plan a NoExecute taint as a drain', async () => {
    const evicting = profile({ labels: { tier: 'gold' }, taints: [EVICTING] });
    expect(JSON.parse((await cli('plan - -o json', evicting)).stdout).nodes).toMatchObject([{ cost: 'drain' }]);
    await apply(evicting);
    expect((await get('node node1')).spec.taints).toMatchObject([EVICTING]);
  });

  it('leave the node as it was found, and the kubelet never restarted', async () => {
    await succeeds(cli('delete workers --yes'));
    const { metadata, spec } = await get('node node1');
    expect([metadata.labels.tier, metadata.labels.rack, spec.taints]).toEqual(['tin', undefined, undefined]);
    expect(await kubeletPid()).toBe(pid);
  });
});
