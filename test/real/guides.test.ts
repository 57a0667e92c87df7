// The guides' commands, in the lab. Only the image and the waiting times differ from what a reader would get.
import { readFileSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { blocksOf } from '../support/markdown.ts';
import { CLI, run, scratch, writeFiles } from '../support/run.ts';
import { apply, IMAGE, kubeletConfig, showLogsOnFailure, tryApply, useFleetLab } from './support/fleet.ts';
import { describeReal } from './support/judges.ts';
import { configz, eventually, isReady, kubectl, onNode } from './support/lab.ts';
import { awaitKubelet, traces } from './support/updater.ts';

const NODETAILOR = `#!/bin/sh
case $1 in
  inspect | plan | apply) set -- "$@" ${IMAGE.join(' ')} ;;
  pressure) set -- "$@" ${IMAGE.join(' ')} --size 10% --ramp 1s --duration 2s --repeats 1 ;;
esac
exec '${process.execPath}' '${CLI}' "$@"
`;
const FLAGS_ONLY = [
  '--kubeconfig=/etc/kubernetes/kubelet.conf --cgroup-driver=systemd --client-ca-file=/etc/kubernetes/pki/ca.crt',
  '--eviction-hard=memory.available<50Mi,nodefs.available<7%',
].join(' ');

/** Runs a guide's `sh cluster` blocks on the lab's network and its `sh node` blocks on node2. Returns what they print. */
async function follow(name: string): Promise<{ printed: string; folder: string }> {
  const folder = scratch({ 'bin/nodetailor': NODETAILOR });
  let printed = '';
  for (const { info, text } of blocksOf(`docs/guides/${name}.md`)) {
    const file = /file=(\S+)/.exec(info)?.[1];
    if (file) writeFiles(folder, { [file]: text.replace(/^spec:\n/m, '$&  rollout: {stableFor: 2s, soak: 1s}\n') });
    if (info === 'sh node') printed += await onNode('node2', text);
    for (const command of info === 'sh cluster' ? text.replaceAll('\\\n', '').trim().split('\n') : []) {
      const script = `cd '${folder}'; PATH=$PWD/bin:$PATH; exec 2>&1; ${command}`;
      const { status, stdout } = await run('lab/lab.sh', ['run', 'bash', '-c', script]);
      if (process.env.SHOW) process.stderr.write(`$ ${command}\n${stdout}\n`);
      expect(status, `${command}\n${stdout}`).toBe(command.endsWith('# exits 1') ? 1 : 0);
      printed += stdout;
    }
  }
  return { printed, folder };
}

describeReal('the guides', 'cluster', () => {
  useFleetLab(2, 2, { LAB_GRACE: '20s' });
  beforeEach(showLogsOnFailure);

  it('find what an upgrade will break', async () => {
    await onNode(
      'node1',
      'echo KUBELET_EXTRA_ARGS=--pod-infra-container-image=x >/etc/default/kubelet; systemctl restart kubelet',
    );
    await awaitKubelet('node1');
    const { printed } = await follow('upgrade');
    for (const finding of ['--pod-infra-container-image was removed', '/etc/default/kubelet', 'cgroup v1']) {
      expect(printed).toContain(finding);
    }
  });

  it('get out of a halted rollout, and remove nodetailor', async () => {
    await apply(kubeletConfig({ maxPods: 60 }));
    expect((await tryApply(kubeletConfig({ authentication: { x509: { clientCAFile: '/no-such-ca' } } }))).status).toBe(
      1,
    );
    await onNode('node2', 'systemctl stop kubelet');
    await eventually(async () => !(await isReady('node2')));
    expect((await follow('halted-rollout')).printed).toMatch(/node2 +\w+,NotReady[^]*Failed node1: .*no-such-ca/);
    expect(await traces('node1')).toEqual('');
    expect(await traces('node2')).toEqual('');
    expect((await configz('node2')).maxPods).toEqual(110);
  });

  it('raise a threshold on a pool of flags-only kubelets', async () => {
    const unit =
      'mkdir -p /etc/systemd/system/kubelet.service.d; printf "[Service]\\nExecStart=\\nExecStart=/usr/bin/kubelet \\$KUBELET_FLAGS\\n" >/etc/systemd/system/kubelet.service.d/20-flags.conf';
    await onNode(
      'node1',
      `cat >/etc/default/kubelet; ${unit}; systemctl daemon-reload; systemctl restart kubelet`,
      `KUBELET_FLAGS=${FLAGS_ONLY}\n`,
    );
    await awaitKubelet('node1');
    await kubectl('label node node1 pool=batch canary=true --overwrite');
    const { printed, folder } = await follow('eviction-thresholds');
    expect(printed).toMatch(
      /evictionHard\.memory\.available +50Mi +500Mi +flag in \/etc\/default\/kubelet[^]*Verdict: /,
    );
    expect((await configz('node1')).evictionHard).toEqual({ 'memory.available': '500Mi', 'nodefs.available': '7%' });
    expect(readFileSync(`${folder}/user-data`, 'utf8')).toMatch(/^#cloud-config/);
  });
});
