import { expect, it } from 'vitest';
import { scratch } from '../support/run.ts';
import { apply, cli, profile, succeeds, IMAGE, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, kubectl, onNode } from './support/lab.ts';

const FILE = '/etc/example.conf';
const PROBE = `--probe ${IMAGE.join(' ')}`;
const TEAM = {
  kubelet: { config: { maxPods: 70 } },
  sysctls: { 'net.core.somaxconn': '2048' },
  files: [{ path: FILE, content: 'ours\n' }],
  labels: { 'example.com/tier': 'gold' },
  dedicatedTo: ['example.com/gpu'],
  rollout: { testPod: 'Skip' },
};

async function inspect(args: string): Promise<string> {
  return (await succeeds(cli(`inspect ${args}`))).stdout.replaceAll(/ +/g, ' ');
}

describeInFull('inspect, with a profile on one of two nodes', 'cluster', () => {
  useFleetLab(2, 1);

  it('names the profile, and shows how the nodes differ', async () => {
    await apply(profile(TEAM, 'team'));
    const text = await inspect('node1 node2');
    for (const line of [
      'maxPods A 70 profile team, revision 1\n',
      'profile team node1 revision 1\n node2 not applied\n',
      'sysctl net.core.somaxconn node1 2048 profile team, revision 1\n node2 unknown\n',
      'label example.com/tier node1 gold profile team, revision 1\n node2 unset\n',
      'taint example.com/gpu:NoSchedule node1 set profile team, revision 1\n node2 unset\n',
    ]) {
      expect.soft(text).toContain(line);
    }
    const digest = (await onNode('node1', `sha256sum ${FILE}`)).slice(0, 12);
    expect.soft(text).toContain(`file ${FILE} node1 sha256:${digest}, mode 0644 profile team, revision 1\n`);
    expect(await cli('inspect node3')).toMatchObject({ status: 1, stderr: expect.stringContaining('no node node3') });
  });

  it('needs no right to run pods or read revisions, and says what it then lacks', async () => {
    const reads = 'nodes,nodes/proxy,pods,nodestates.nodetailor.dev';
    await kubectl(`create clusterrole reader --verb=get,list --resource=${reads}`);
    await kubectl('create clusterrolebinding reader --clusterrole=reader --user=reader');
    const config = JSON.parse(await kubectl('config view --raw --flatten --minify -o json'));
    config.users[0].user.as = 'reader';
    const asReader = `--kubeconfig ${scratch({ config: JSON.stringify(config) })}/config`;

    const plain = await inspect(asReader);
    expect.soft(plain).toContain('maxPods A 70 nodetailor');
    expect.soft(plain).toContain('the NodeProfileRevisions cannot be read');
    expect.soft(plain).not.toContain('no probe could be started');
    expect.soft(await inspect(`node1 ${PROBE} ${asReader}`)).toContain('no probe could be started');
    expect(await cli(`inspect node2 ${PROBE} ${asReader}`)).toMatchObject({ status: 1 });
  });

  it("reads the node's own sysctls and files with a probe, and not the pod's", async () => {
    const sysctls = 'net.core.somaxconn=777 net.ipv4.tcp_fin_timeout=17';
    const write = 'echo "${pair#*=}" >/proc/sys/$(echo "${pair%=*}" | tr . /)';
    await onNode('node2', `for pair in ${sysctls}; do ${write}; done; echo theirs >${FILE}`);
    const digest = (await onNode('node2', `sha256sum ${FILE}`)).slice(0, 12);
    const text = await inspect(PROBE);
    expect.soft(text).toContain('net.core.somaxconn node1 2048 profile team, revision 1\n node2 777\n');
    expect.soft(text).toContain('net.ipv4.tcp_fin_timeout node1 60\n node2 17\n');
    expect.soft(text).toContain(` node2 sha256:${digest}, mode 0644\n`);
  });

  it('shows what the node has while a rollout is paused, and after an edit by hand', async () => {
    const spec = {
      rollout: { paused: true },
      kubelet: { config: { maxPods: 88 } },
      sysctls: { 'net.core.somaxconn': '9500' },
    };
    await kubectl(`patch nodeprofile team --type merge -p ${JSON.stringify({ spec })}`);
    await onNode('node1', `echo 555 >/proc/sys/net/core/somaxconn; rm ${FILE}`);
    const text = await eventually(async () => {
      const seen = await inspect('node1');
      expect(seen).toContain('net.core.somaxconn node1 555 drift from profile team, revision 1\n');
      expect(seen).toContain(`${FILE} node1 absent drift from profile team, revision 1\n`);
      return seen;
    }, 45);
    expect(text).toContain('maxPods 70 profile team, revision 1\n');
    expect(text).toContain('it has not taken profile team, revision 2');
    expect(text).not.toMatch(/ (88|9500|2048)\b/);
  });

  it('leads to the changed lines of a file, without its password', async () => {
    const spec = { files: [{ path: '/etc/app.conf', content: 'workers=8\npassword=hunter2\n' }] };
    await kubectl(`patch nodeprofile team --type merge -p ${JSON.stringify({ spec })}`);
    await eventually(async () => {
      const { stdout } = await succeeds(cli('diff team 1 3'));
      expect(stdout).toMatch(/1 \+ workers=8\n +2 \+ \(not shown/);
      expect(stdout).not.toContain('hunter2');
      return true;
    });
  });
});
