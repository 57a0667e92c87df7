// Seeded profiles of harmless and harmful files, units and sysctls, each followed by a reboot. SEED and CASES choose them.
import { beforeAll, expect, it } from 'vitest';
import { cli, succeeds, useFleetLab } from './support/fleet.ts';
import { generateProfile } from './support/generate-profile.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { tryOn, useNodesSideBySide } from './support/side-by-side.ts';
import { changesSince, expectNewPodToWork, snapshot } from './support/working-node.ts';

const FIRST_SEED = Number(process.env.SEED ?? 0);
const COUNT = Number(process.env.CASES ?? 6);
const NODES = ['node1', 'node2'];

/** The lab masks systemd-sysctl. This one sets only what is the node's own, so that sysctl files count at a boot. */
const NETWORK_SYSCTLS = `[Unit]
Before=containerd.service kubelet.service
[Service]
Type=oneshot
ExecStart=-/lib/systemd/systemd-sysctl --prefix=/net
[Install]
WantedBy=multi-user.target
`;

async function reboot(node: string): Promise<void> {
  await lab(['reboot', node]);
  const { bootID } = (await get(`node ${node}`)).status.nodeInfo;
  await Promise.all([
    expectNewPodToWork(node),
    eventually(async () => (await get(`nodestate ${node}`)).status.bootID === bootID),
  ]);
}

describeInFull('generated profiles', 'cluster', () => {
  useFleetLab(3, 0);
  beforeAll(async () => {
    for (const node of NODES) {
      // The controller is left with node3, which never reboots.
      await kubectl(`taint node ${node} example.com/under-test:NoSchedule`);
      const install = 'cat >/etc/systemd/system/lab-sysctls.service; systemctl -q enable lab-sysctls';
      await onNode(node, install, NETWORK_SYSCTLS);
    }
  });
  const onFreeNode = useNodesSideBySide(NODES);

  const cases = Array.from({ length: COUNT }, (_, index) => generateProfile(FIRST_SEED + index)).map(
    (generated) => [generated.seed, generated.harm ? 'harmful' : 'harmless', generated.title, generated] as const,
  );

  it.concurrent.each(cases)('seed %i, %s: %s', async (_seed, _kind, _title, { harm, spec }) => {
    let ending!: Awaited<ReturnType<typeof tryOn>>;
    await onFreeNode(async (node) => {
      const before = await snapshot(node);
      // Some harm shows only at the deadline, but a busy machine must not fail a harmless change.
      ending = await tryOn(node, { ...spec, rollout: { verifyTimeout: harm ? '45s' : '2m' } });
      await expectNewPodToWork(node);
      if (ending.outcome === 'applied') {
        for (const { path, content } of spec.files) expect(await lab(['exec', node, 'cat', path])).toBe(content);
      } else {
        expect(await changesSince(before, node), ending.said).toEqual([]);
      }
      await reboot(node);
      if (ending.outcome === 'applied') await succeeds(cli(`status ${node} --wait --timeout 1m`));
    });
    // A harmful profile may commit where it does no harm: the pods above are the judge of that.
    if (harm) expect(ending.outcome, ending.said).not.toBe('unfinished');
    else expect(ending.outcome, ending.said).toBe('applied');
  });
});
