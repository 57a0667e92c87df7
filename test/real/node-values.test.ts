// What `status --node` says of each value, held against a real node. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { apply, cli, nodeStatus, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, kubectl, onNode } from './support/lab.ts';

const SYSCTL = 'net.core.somaxconn';
const KERNEL_FILE = '/proc/sys/net/core/somaxconn';

async function valueOf(setting: string): Promise<any> {
  return (await nodeStatus('node1')).values.find((each: any) => each.setting === setting);
}

describeInFull("the story of a node's values", 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);

  it('names the winner, the loser, the original and the time', async () => {
    const found = { maxPods: (await configz('node1')).maxPods, sysctl: await onNode('node1', `cat ${KERNEL_FILE}`) };
    const start = Date.now();
    const team = { kubelet: { config: { maxPods: 50 } }, sysctls: { [SYSCTL]: '1000' }, dedicatedTo: ['a.example/x'] };
    await kubectl('label node node1 tier=tin');
    await apply(profile({ ...team, labels: { tier: 'gold' } }, 'team'));
    const between = Date.now();
    await apply(profile({ priority: 5, sysctls: { [SYSCTL]: '2000' } }, 'security'));

    const [maxPods, sysctl] = [await valueOf('kubelet.config.maxPods'), await valueOf(`sysctls.${SYSCTL}`)];
    expect(maxPods).toMatchObject({
      value: (await configz('node1')).maxPods,
      profile: 'team',
      original: found.maxPods,
    });
    expect(sysctl).toMatchObject({
      value: '2000',
      profile: 'security',
      revision: 1,
      overrides: [{ profile: 'team', revision: 1, value: '1000' }],
      original: found.sysctl.trim(),
    });
    const times = [start, Date.parse(maxPods.changedAt), between, Date.parse(sysctl.changedAt), Date.now()];
    expect(times.slice(1).map((time, index) => time >= times[index])).toEqual([true, true, true, true]);
    expect(await valueOf('dedicatedTo')).toMatchObject({ value: ['a.example/x'], changedAt: maxPods.changedAt });
    expect(await valueOf('labels.tier')).toMatchObject({
      value: 'gold',
      original: 'tin',
      changedAt: maxPods.changedAt,
    });
    expect((await succeeds(cli('status --node node1'))).stdout).toContain('overrides 1000 of team, revision 1');
  });

  it('shows what a drifted node has', async () => {
    for (const name of ['team', 'security']) {
      await kubectl(`patch nodeprofile ${name} --type merge -p {"spec":{"rollout":{"paused":true}}}`);
    }
    await onNode('node1', `echo 77 >${KERNEL_FILE}`);
    await eventually(async () => {
      expect(await valueOf(`sysctls.${SYSCTL}`)).toMatchObject({ state: 'drifted', value: '77', wanted: '2000' });
    }, 30);
    expect((await cli('status --node node1')).stdout).toContain('NOT in effect');
  });

  it('names the node that a mistyped name may mean', async () => {
    const { status, stderr } = await cli('status --node nod1');
    expect([status, stderr]).toEqual([1, expect.stringContaining('no node nod1. Did you mean node1?')]);
  });
});
