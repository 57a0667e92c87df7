// Two teams on one node: what each is told, against what the node really has.
import { expect, it } from 'vitest';
import { apply, awaitCondition, cli, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, kubectl, onNode } from './support/lab.ts';

const FILE = '/etc/example.conf';
const owned = (name: string, priority: number, maxPods: number) =>
  profile({ priority, kubelet: { config: { maxPods } }, files: [{ path: FILE, content: name }] }, name);

describeInFull('overrides', 'cluster', () => {
  useFleetLab(1, 1);

  it('are told to both sides, whichever wins', async () => {
    showLogsOnFailure();
    await apply(owned('security', 100, 40));
    const lost = await apply(owned('team', 10, 60));
    const [before, after] = lost.stdout.split('team: revision 1 is on');
    for (const part of [before, after]) expect(part).toMatch(/maxPods +60 loses to 40 from security +on 1 node/);
    expect(await onNode('node1', `cat ${FILE}`)).toBe('security');
    expect((await configz('node1')).maxPods).toBe(40);
    await awaitCondition('team', 'Overridden', 'OtherProfileWins');

    const won = await apply(owned('team', 200, 60));
    expect(won.stdout).toMatch(/maxPods +60 wins over 40 from security +on 1 node/);
    expect(await onNode('node1', `cat ${FILE}`)).toBe('team');
    expect((await configz('node1')).maxPods).toBe(60);
    const { message } = await awaitCondition('security', 'Overridden');
    expect(message).toBe(`team overrides files[${FILE}].content and kubelet.config.maxPods`);
    await kubectl('wait nodeprofile/team --for=condition=Overridden=False --timeout=60s');
    await succeeds(cli('status'));
    const [security] = JSON.parse((await succeeds(cli('status security -o json'))).stdout).profiles;
    expect(security.overriddenBy).toMatchObject([
      { setting: `files[${FILE}].content`, profile: 'team', nodes: ['node1'] },
      { setting: 'kubelet.config.maxPods', value: 40, otherValue: 60 },
    ]);
  });
});
