// Labels and taints on a real node. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, cli, ownPods, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { copyToNode, eventually, get, kubectl, onNode } from './support/lab.ts';
import { renderTree } from './support/render.ts';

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

  it('put a removed NoExecute taint back by a drain', async () => {
    const turn = async () => (await get('nodestate node1')).spec.turn;
    const before = await turn();
    await kubectl(`taint node node1 ${EVICTING.key}-`);
    await eventually(async () => {
      const { spec } = await get('node node1');
      expect([spec.taints, spec.unschedulable]).toMatchObject([[EVICTING], undefined]);
    });
    expect(await turn()).toMatchObject({ cost: 'drain', id: expect.not.stringMatching(before.id) });
  });

  it('leave the node as it was found, and the kubelet never restarted', async () => {
    await succeeds(cli('delete workers --yes'));
    const { metadata, spec } = await get('node node1');
    expect([metadata.labels.tier, metadata.labels.rack, spec.taints]).toEqual(['tin', undefined, undefined]);
    expect(await kubeletPid()).toBe(pid);
  });

  it('stay installed if --restore runs out of time, and stay on a Node with --keep-taints', async () => {
    const files = [{ path: '/etc/example.conf', content: 'a\n' }];
    await apply(profile({ dedicatedTo: ['example.com/device'], files, rollout: { testPod: 'Skip' } }));
    // With no agent to restore it, the node keeps its change.
    const nowhere = JSON.stringify({ spec: { template: { spec: { nodeSelector: { absent: 'true' } } } } });
    const [agents] = (await get('daemonsets -n nodetailor')).items;
    await kubectl(`patch daemonset ${agents.metadata.name} -n nodetailor -p ${nowhere}`);
    await eventually(async () => (await ownPods('agent')).length === 0);

    const { status, stdout, all } = await cli('uninstall --restore --timeout 3s');
    expect([status, all]).toEqual([1, expect.stringContaining('nodetailor is still installed')]);
    expect(stdout).not.toMatch(/Restored|Nothing of/);
    expect(await ownPods('controller')).not.toEqual([]);

    const kept = await succeeds(cli('uninstall --keep-changes --keep-taints'));
    expect(kept.stderr).toContain('Warning: left the taint example.com/device on node1');
    expect((await get('node node1')).spec.taints).toEqual([{ key: 'example.com/device', effect: 'NoSchedule' }]);
  });

  it('reach a node that registers with rendered files', async () => {
    await onNode('node2', 'systemctl stop kubelet');
    await kubectl('delete node node2');
    await copyToNode('node2', await renderTree({ labels: { tier: 'gold' }, taints: [BATCH] }));
    await onNode('node2', 'systemctl daemon-reload; systemctl start kubelet');
    const { metadata, spec } = await eventually(() => get('node node2'));
    expect(metadata.labels.tier).toBe('gold');
    expect(spec.taints).toContainEqual(BATCH);
  });
});
