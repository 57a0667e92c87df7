// Taints that would lock pods out, and the ways to uninstall. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, cli, kubeletConfig, ownPods, profile } from './support/fleet.ts';
import { awaitCondition, showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl, onNode } from './support/lab.ts';
import { traces } from './support/updater.ts';

const GPU = 'nvidia.com/gpu';
const EVERY_NODE = { matchLabels: { 'kubernetes.io/os': 'linux' } };
const QUICKEST = { canary: 0, soak: '0s', maxUnavailable: '100%', testPod: 'Skip' };
const NODES = ['node1', 'node2', 'node3'];

const dedicated = (key: string, rest: object = {}) =>
  kubeletConfig({ maxPods: 60 }, { dedicatedTo: [key], rollout: QUICKEST, ...rest });
const taintsOf = async (node: string) => ((await get(`node ${node}`)).spec.taints ?? []).map(({ key }: any) => key);
const kubeletStarts = async (node: string) =>
  Number(await onNode(node, "journalctl --sync; journalctl -q -o cat -u kubelet.service | grep -c '^Started '"));

describeInFull('taints, and leaving a cluster', 'cluster', () => {
  useFleetLab(3, 1);
  beforeEach(showLogsOnFailure);

  it('names whom a taint locks out, and applies no misspelt one', async () => {
    const amounts = { [GPU]: '1' };
    const patch = JSON.stringify({ status: { capacity: amounts, allocatable: amounts } });
    await kubectl(`patch node node1 --subresource status --type merge -p ${patch}`);
    const labels = { app: 'logs' };
    const spec = {
      containers: [{ name: 'logs', image: 'lab.local/node:1', command: ['sleep', '999'] }],
      terminationGracePeriodSeconds: 0,
    };
    await kubectl('apply -f -', {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: 'logs' },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { ...spec, nodeSelector: { pool: 'a' } } },
      },
    });
    await kubectl('apply -f -', {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'web' },
      spec: { ...spec, nodeName: 'node1' },
    });

    const { status, stdout, all } = await tryApply(dedicated(`${GPU}s`));
    expect(status, all).toBe(1);
    expect(stdout).toContain(`Did you mean ${GPU}?`);
    expect(stdout).toContain('The DaemonSet default/logs would lose this node');
    expect(stdout).toMatch(/these pods stay.*default\/web/);
    expect(await taintsOf('node1')).toEqual([]);
  });

  it('keeps the controller off the dedicated node, and refuses the misspelling from kubectl too', async () => {
    await apply(dedicated(GPU));
    expect((await ownPods('controller')).map(({ spec }) => spec.nodeName)).not.toContain('node1');
    // As the plan warned, the DaemonSet's pod is not replaced.
    await kubectl('delete pods -l app=logs');
    await eventually(async () => (await get('daemonset logs')).status.desiredNumberScheduled === 0, 30);
    expect((await get('pods -l app=logs')).items).toEqual([]);

    await kubectl('apply -f -', dedicated(`${GPU}s`));
    expect((await awaitCondition('workers', 'Degraded', 'Refused')).message).toContain(`Did you mean ${GPU}?`);
    expect(await taintsOf('node1')).toEqual([GPU]);
  });

  it('restores every node with one restart, and leaves no unit loaded', async () => {
    await apply(dedicated(GPU));
    const units = [
      {
        name: 'example.service',
        enabled: true,
        content: '[Service]\nExecStart=/bin/sleep 999\n[Install]\nWantedBy=multi-user.target\n',
      },
    ];
    const rollout = { ...QUICKEST, deletionPolicy: 'Keep' };
    await apply(
      profile({ nodeSelector: EVERY_NODE, kubelet: { config: { podPidsLimit: 900 } }, units, rollout }, 'kept'),
    );
    await succeeds(cli('delete kept --yes'));
    const before = await Promise.all(NODES.map(kubeletStarts));

    const { stdout } = await succeeds(cli('uninstall --restore -o json'));
    expect(JSON.parse(stdout)).toEqual({ uninstalled: true, keptNodes: [], restoredNodes: NODES });
    expect(await Promise.all(NODES.map(kubeletStarts))).toEqual(before.map((count) => count + 1));
    for (const node of NODES) {
      expect(await configz(node)).toMatchObject({ maxPods: 110, podPidsLimit: -1 });
      expect(await traces(node)).toEqual('');
      expect(await onNode(node, 'systemctl list-units --all --plain --no-legend')).not.toMatch(/nodetailor|example/);
      expect(await taintsOf(node)).toEqual([]);
      expect(JSON.stringify((await get(`node ${node}`)).metadata)).not.toContain('nodetailor');
    }
  });

  it('keeps the changes, but not a taint that only the webhook had pods tolerate', async () => {
    await apply(dedicated(GPU, { taints: [{ key: 'example.com/batch', effect: 'NoSchedule' }] }));
    const { stdout } = await succeeds(cli('uninstall --keep-changes -o json'));
    expect(JSON.parse(stdout)).toEqual({ uninstalled: true, keptNodes: ['node1'], untaintedNodes: ['node1'] });
    expect(await taintsOf('node1')).toEqual(['example.com/batch']);
    expect((await configz('node1')).maxPods).toBe(60);
  });
});
