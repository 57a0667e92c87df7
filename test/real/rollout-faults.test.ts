// A rollout while its controller, the API server or nodes come and go. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, awaitCondition, awaitPhase, cli, kubeletConfig, nodeStatus, ownPods } from './support/fleet.ts';
import { showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, isReady, kubectl, lab, onNode } from './support/lab.ts';
import { kubeletPid, runWorkload } from './support/updater.ts';

const STARTUP_TAINT = 'startup-taint.cluster-autoscaler.kubernetes.io/nodetailor';
const FATAL = { authentication: { x509: { clientCAFile: '/etc/no-such-ca.crt' } } };

const withPods = (maxPods: number, rollout: object = {}, config: object = {}) =>
  kubeletConfig({ maxPods, ...config }, { rollout: { startupTaint: STARTUP_TAINT, ...rollout } });
const maxPods = (...nodes: string[]) => Promise.all(nodes.map(async (node) => (await configz(node)).maxPods));
const onTrial = (node: string) => eventually(() => onNode(node, 'test -d /var/lib/nodetailor/pending'));

describeInFull('a rollout under faults', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);

  it('finishes although the controller is killed in mid-change', async () => {
    await apply(withPods(50));
    const applying = apply(withPods(51, { stableFor: '5s', verifyTimeout: '60s' }));
    await onTrial('node1');
    for (const { spec, status } of await ownPods('controller')) {
      const id = status.containerStatuses[0].containerID.replace('containerd://', '');
      await onNode(spec.nodeName, `ctr -n k8s.io tasks kill -s KILL ${id}`);
    }
    await applying;
    expect(await maxPods('node1', 'node2')).toEqual([51, 51]);
  });

  it('finishes although the API server is away for longer than a trial can wait', async () => {
    const applying = apply(withPods(52, { stableFor: '5s' }));
    await onTrial('node1');
    await lab(['restart-api', '25']);
    await applying;
    expect(await maxPods('node1', 'node2')).toEqual([52, 52]);
    expect((await get('nodestate node1')).status.interrupted.times).toBeGreaterThan(0);
  });

  it('stops when an agent finds a higher cost than was confirmed', async () => {
    await tryApply(withPods(5, { paused: true }));
    for (const name of ['a', 'b', 'c', 'd']) await runWorkload(name, 'node1', {}, { tolerations: [] });
    const before = await kubeletPid('node1');
    await kubectl('patch nodeprofile workers --type merge -p {"spec":{"rollout":{"paused":false}}}');
    const { message } = await awaitCondition('workers', 'Degraded', 'CostNotConfirmed');
    expect(message).toMatch(/node1 needs a drain.*would admit only 5/);
    expect(await kubeletPid('node1')).toEqual(before);
    expect((await get('pods')).items.length).toEqual(4);
    await kubectl('delete pods --all');
    await succeeds(cli('rollback workers'));
  });

  it('gives a node that joins during a halt the last good revision, and then lifts its taint', async () => {
    expect((await tryApply(withPods(53, {}, FATAL))).status).toBe(1);
    await lab(['add', 'node3']);
    await kubectl(`taint node node3 ${STARTUP_TAINT}:NoSchedule`);
    await kubectl('label node node3 pool=a');
    await eventually(async () => (await get('node node3')).spec.taints === undefined);
    expect(await maxPods('node1', 'node2', 'node3')).toEqual([52, 52, 52]);
    expect((await awaitPhase('node3', 'Waiting')).message).toBe('workers has halted');
  });

  it('finishes a rollback, and a correction, with a node down and a budget of one', async () => {
    await onNode('node3', 'systemctl stop kubelet');
    await eventually(async () => !(await isReady('node3')));
    await succeeds(cli('rollback workers'));

    await kubectl('apply -f -', withPods(54));
    await eventually(async () => expect((await nodeStatus('node1')).message).toMatch(/not Ready: node3/));
    await onNode('node3', 'systemctl start kubelet');
    await awaitCondition('workers', 'Ready');

    expect((await tryApply(withPods(55, {}, FATAL))).status).toBe(1);
    await onNode('node3', 'systemctl stop kubelet');
    await eventually(async () => !(await isReady('node3')));
    await apply(withPods(55), '--no-wait');
    await eventually(async () => expect(await maxPods('node1', 'node2')).toEqual([55, 55]));
    await onNode('node3', 'systemctl start kubelet');
    await awaitCondition('workers', 'Ready');
    expect(await maxPods('node3')).toEqual([55]);
  });

  it('goes on when a node is deleted in mid-change, and that node restores itself', async () => {
    const applying = apply(withPods(56, { stableFor: '8s', verifyTimeout: '30s' }));
    await onTrial('node1');
    await kubectl('delete node node1');
    await applying;
    expect(await maxPods('node2', 'node3')).toEqual([56, 56]);
    expect(await kubectl('get nodestates -o name')).not.toContain('node1');
    await eventually(() =>
      onNode('node1', 'grep -q "maxPods: 55" /etc/nodetailor/kubelet.conf && systemctl is-active kubelet'),
    );
  });
});
