// The test pod on a real node. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, cli, nodeStatus, ownPods, profile, showLogsOnFailure } from './support/fleet.ts';
import { succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { get, kubectl, onNode } from './support/lab.ts';

const CNI_LIST = '/etc/cni/net.d/05-mine.conflist';
const MISSPELT = {
  path: CNI_LIST,
  content: '{"cniVersion": "1.0.0", "name": "mine", "plugins": [{"type": "brigde"}]}',
};
const harmless = (content: string, rollout = {}) =>
  profile({ files: [{ path: '/etc/example.conf', content }], rollout });
const example = () => onNode('node1', 'cat /etc/example.conf');

describeReal('a test pod', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);

  it('lets a harmless change commit on a tainted node, and is gone afterwards', async () => {
    await kubectl('taint node node1 CriticalAddonsOnly:NoExecute');
    await apply(harmless('1'));
    const { turn, confirmed } = (await get('nodestate node1')).spec;
    expect(turn.testPod.before).toEqual({ reached: 'service' });
    expect(confirmed.testPod).toEqual({ reached: 'service' });
    expect(await example()).toEqual('1');
    expect(await ownPods('test-pod')).toEqual([]);
  });

  it('passes the restricted level, and has a misspelt network plugin undone', async () => {
    await kubectl('label namespace nodetailor pod-security.kubernetes.io/enforce=restricted --overwrite');
    const { status, stderr } = await tryApply(profile({ files: [MISSPELT] }));
    expect(status).toEqual(1);
    expect(stderr).toEqual(expect.stringMatching(/undone.*a new pod no longer starts.*brigde/));
    await onNode('node1', `test ! -e ${CNI_LIST}`);
    expect((await get('nodestate node1')).spec.confirmed.testPod).toEqual({ reached: 'service' });
    expect(await ownPods('test-pod')).toEqual([]);
  });

  it.runIf(FULL)('has a change undone that cuts new pods off from the API Service', async () => {
    const rule = 'PREROUTING -t raw -d 10.96.0.1 -p tcp --syn -j DROP';
    const content = `[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/usr/sbin/iptables -I ${rule}
ExecStop=/usr/sbin/iptables -D ${rule}\n[Install]\nWantedBy=multi-user.target\n`;
    const { status, stderr } = await tryApply(profile({ units: [{ name: 'wall.service', enabled: true, content }] }));
    expect(status).toEqual(1);
    expect(stderr).toEqual(expect.stringMatching(/undone.*no longer reaches the API Service/));
  });

  it.runIf(FULL)(
    'changes nothing under a quota that refuses it, until it is skipped, and deletes without it',
    async () => {
      await kubectl('create quota none -n nodetailor --hard pods=0');
      const { status, stderr } = await tryApply(harmless('2'));
      expect(status).toEqual(1);
      expect(stderr).toEqual(expect.stringMatching(/NoTestPod.*quota.*rollout\.testPod: Skip/));
      expect(await example()).toBe('1');

      await apply(harmless('2', { testPod: 'Skip' }));
      expect(await example()).toEqual('2');
      expect((await nodeStatus('node1')).message).toEqual(expect.stringContaining('not verified'));
      await apply(harmless('2'));
      await succeeds(cli('delete workers --yes'));
      await onNode('node1', 'test ! -e /etc/example.conf');
    },
  );
});
