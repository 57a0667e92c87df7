// kubelet.reserve and adoption, on real nodes of two sizes. Each test goes on from the one before.
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scratch } from '../support/run.ts';
import { apply, cli, nodeStatus, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, copyToNode, eventually, get, kubectl, onNode } from './support/lab.ts';

const kubeletPid = (node: string) => onNode(node, 'systemctl show -p MainPID --value kubelet');

/** A lab node's /proc/meminfo is a plain file. */
async function reportMemory(node: string, kilobytes: number): Promise<void> {
  await onNode(
    node,
    `text=$(sed 's/^MemTotal.*/MemTotal: ${kilobytes} kB/' /proc/meminfo); echo "$text" >/proc/meminfo`,
  );
}

/** As the boot after a resize does. */
async function restartAgent(node: string): Promise<void> {
  await kubectl(
    `delete pods -n nodetailor -l app.kubernetes.io/component=agent --field-selector spec.nodeName=${node}`,
  );
}

describeInFull('a pool of two sizes', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    await reportMemory('node2', 2048 * 1024);
    const chosen = 'containerLogMaxFiles: 7\nevictionHard: {memory.available: 120Mi}\n';
    await onNode('node2', 'cat >>/var/lib/kubelet/config.yaml; systemctl restart kubelet', chosen);
    await eventually(async () => (await get('node node2')).status.capacity.memory === '2Gi');
  });

  it('adopts a node without changing or restarting it', async () => {
    const [before, pid] = [await configz('node2'), await kubeletPid('node2')];
    const { stdout } = await succeeds(cli('init workers --from-node node2'));
    const { kubelet } = parse(stdout).spec;
    expect(kubelet.config).toMatchObject({ containerLogMaxFiles: 7, evictionHard: { 'memory.available': '120Mi' } });
    expect(stdout).not.toMatch(/tlsCertFile|\/var\/|\/etc\/|node2|maxPods/);

    await apply(profile({ kubelet, nodeSelector: { matchLabels: { 'kubernetes.io/hostname': 'node2' } } }, 'adopted'));
    expect(await kubeletPid('node2')).toBe(pid);
    expect(await configz('node2')).toEqual(before);
  });

  it('renders the adopted profile for a node that has none of the certificate files', async () => {
    const { stdout } = await succeeds(cli('init workers --from-node node2'));
    const out = scratch();
    await succeeds(cli(`render - --to files --out ${out}`, parse(stdout)));
    await copyToNode('node1', out);
    await onNode('node1', 'rm /var/lib/kubelet/pki/kubelet.crt /var/lib/kubelet/pki/kubelet.key');
    await onNode('node1', 'systemctl daemon-reload; systemctl restart kubelet');
    await eventually(async () => expect(await configz('node1')).toMatchObject(parse(stdout).spec.kubelet.config));
    expect(await onNode('node1', 'systemctl show -p NRestarts --value kubelet')).toBe('0\n');
  });

  it('gives each node the figures that plan showed', async () => {
    const sized = profile({ kubelet: { reserve: 'gke' }, rollout: { canary: 0, maxUnavailable: 2, testPod: 'Skip' } });
    await succeeds(cli('plan -', sized));
    const { nodes } = JSON.parse((await succeeds(cli('plan - -o json', sized))).stdout);
    await apply(sized);
    for (const [node, memory] of Object.entries({ node1: '320Mi', node2: '512Mi' })) {
      const { kubeReserved } = await configz(node);
      expect(kubeReserved.memory).toBe(memory);
      expect(nodes.find(({ name }: any) => name === node).settings).toMatchObject([
        { name: 'kubeReserved.cpu', after: kubeReserved.cpu },
        { name: 'kubeReserved.memory', after: memory },
      ]);
      expect((await nodeStatus(node)).values).toContainEqual(
        expect.objectContaining({
          state: 'in-effect',
          wanted: 'gke',
          value: `cpu=${kubeReserved.cpu},memory=${memory}`,
        }),
      );
    }
    await succeeds(cli('status --node node1'));
    expect((await succeeds(cli('inspect'))).stdout).toMatch(/kubeReserved\.memory.*profile workers/);
  });

  it('follows a resize, but not a few megabytes', async () => {
    const pid = await kubeletPid('node1');
    await reportMemory('node1', 1270 * 1024);
    await reportMemory('node2', 2560 * 1024);
    await Promise.all(['node1', 'node2'].map(restartAgent));
    await eventually(async () => expect((await configz('node2')).kubeReserved.memory).toBe('640Mi'));

    const { status } = await get('nodestate node1');
    expect(status.report.machine.memory).toBe('1270Mi');
    expect(status.plan.hasWork).toBe(false);
    expect(await kubeletPid('node1')).toBe(pid);
  });
});
