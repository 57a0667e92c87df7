// The upgrade guide, through a real upgrade. The lab has no 1.35, so 1.33 and 1.34 stand in for the guide's versions.
import { readFileSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { apply, awaitPhase, cli, IMAGE, kubeletConfig, showLogsOnFailure, useFleetLab } from './support/fleet.ts';
import { follow } from './support/guide.ts';
import { describeInFull, kubeletPath } from './support/judges.ts';
import { configz, eventually, get, isReady, onNode } from './support/lab.ts';
import { awaitKubelet } from './support/updater.ts';

const GATE = 'PodDisruptionConditions';
const IMAGE_FILES = 'cat /etc/default/kubelet /var/lib/kubelet/config.yaml';
const COMMAND_LINE = 'tr "\\0" " " </proc/$(systemctl show -P MainPID kubelet)/cmdline';

async function takeStep(step: number): Promise<string> {
  const standIns = {
    '1.35': '1.34',
    'pod-infra-container-image': 'cloud-config',
    'config:\n      failCgroupV1: false': `removeFeatureGates: [${GATE}]`,
  };
  return (await follow('upgrade', { steps: [step], standIns })).printed;
}

describeInFull('the upgrade guide', 'cluster', () => {
  useFleetLab(1, 1, { LAB_KUBELET_node1: kubeletPath('1.33.4') });
  beforeEach(showLogsOnFailure);

  it('takes a node from 1.33 to 1.34 with no edit of its files', async () => {
    await onNode(
      'node1',
      `echo 'KUBELET_EXTRA_ARGS=--cloud-config /dev/null --max-pods=77' >/etc/default/kubelet
       printf 'featureGates:\\n  ${GATE}: true\\n  MemoryQoS: false\\n' >>/var/lib/kubelet/config.yaml
       systemctl restart kubelet`,
    );
    await awaitKubelet('node1');
    const asFound = await onNode('node1', IMAGE_FILES);

    const findings = await takeStep(1);
    expect(findings).toContain('kubelet: {removeFlags: [cloud-config]}');
    expect(findings).toContain(`kubelet: {removeFeatureGates: [${GATE}]}`);
    expect(await takeStep(3)).toMatch(/--cloud-config +\/dev\/null +unset[^]*Upgrade to 1.34: 0 errors/);
    expect(await takeStep(4)).toContain('Upgrade to 1.34: 0 errors');

    const install =
      'cat >/usr/bin/kubelet.new; chmod +x /usr/bin/kubelet.new; mv /usr/bin/kubelet.new /usr/bin/kubelet';
    await onNode('node1', `${install}; systemctl restart kubelet`, readFileSync(kubeletPath('1.34.3')));
    await eventually(async () => (await get('node node1')).status.nodeInfo.kubeletVersion.startsWith('v1.34'));
    await eventually(() => isReady('node1'));
    await awaitPhase('node1', 'Updated');
    await takeStep(5);
    const { maxPods, featureGates } = await eventually(() => configz('node1'));
    expect({ maxPods, featureGates }).toEqual({ maxPods: 77, featureGates: { MemoryQoS: false } });
    expect(await onNode('node1', COMMAND_LINE)).not.toMatch(/cloud-config|\/dev\/null/);
    expect(await onNode('node1', IMAGE_FILES)).toBe(asFound);
  });

  it('clears the finding about cgroup v1 with no restart', async () => {
    const inspect = () => cli(`inspect --probe --kubelet-version 1.35 ${IMAGE.join(' ')}`);
    const pid = () => onNode('node1', 'systemctl show -P MainPID kubelet');
    const before = await pid();
    expect((await inspect()).stdout).toContain('kubelet: {config: {failCgroupV1: false}}');
    expect((await apply(kubeletConfig({ failCgroupV1: false }))).all).toContain('keep failCgroupV1 at false');
    expect((await inspect()).stdout).not.toContain('[cgroup-v1]');
    expect(await pid()).toBe(before);
  });
});
