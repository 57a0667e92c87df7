// A real node that is made to look like other platforms, with a real kubelet and agent. Each test goes on from the last.
import { beforeEach, expect, it } from 'vitest';
import { apply, awaitPhase, cli, IMAGE, kubeletConfig, profile } from './support/fleet.ts';
import { showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl, onNode } from './support/lab.ts';
import { awaitKubelet } from './support/updater.ts';

const on = (script: string, input?: string) => onNode('node1', script, input);
const plan = async (document: object, options = '') => (await cli(`plan - ${options}`.trim(), document)).all;
const TOUCH = `sleep 2; touch /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \\
  $(systemctl show --value -p FragmentPath -p DropInPaths kubelet)`;
const PROTECTED = { maxPods: 60, protectKernelDefaults: true };

function sleeper(name: string, memory: string, spec: object = {}) {
  const container = {
    name,
    image: 'lab.local/busybox:1',
    command: ['sleep', '9999'],
    resources: { requests: { memory } },
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: { containers: [container], terminationGracePeriodSeconds: 0, ...spec },
  };
}

/** `start` runs the kubelet as that distribution does, with the node's own arguments. */
async function becomes(program: string, unit: string, start: string): Promise<void> {
  await on(
    `cat >/usr/local/bin/${program}; chmod +x /usr/local/bin/${program}
    mkdir -p /var/lib/rancher/${program}/agent /run/k3s; ln -sfn /run/containerd /run/k3s/containerd
    cp /etc/kubernetes/kubelet.conf /var/lib/rancher/${program}/agent/kubelet.kubeconfig
    printf '[Service]\\nExecStart=/usr/local/bin/${program} agent\\nRestart=always\\n' >/etc/systemd/system/${unit}
    systemctl daemon-reload; systemctl start ${unit}`,
    `#!/bin/bash\n[ "$1" != --version ] || exec echo "${program} version v1.34.3+${program}1"\nmapfile -d '' -s 1 args </run/arguments\n${start}\n`,
  );
  await awaitKubelet('node1');
}

describeInFull('other platforms', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);

  it('restarts a kubelet whose files were only touched, before and after an agent has seen them', async () => {
    await on(TOUCH);
    await apply(kubeletConfig({ maxPods: 61 }));
    await on(TOUCH);
    await apply(kubeletConfig(PROTECTED));
    expect(await configz('node1')).toMatchObject(PROTECTED);
  });

  it('refuses a restart after an edit that kept its old time', async () => {
    await on(
      `cd /var/lib/kubelet; cp -p config.yaml old; echo 'eventBurst: 77' >>config.yaml; touch -r old config.yaml`,
    );
    await eventually(
      async () => (await plan(kubeletConfig({ maxPods: 62 }))).includes('changed after the kubelet started'),
      30,
    );
    await on('cd /var/lib/kubelet; cat old >config.yaml; rm old');
    await eventually(async () => (await plan(kubeletConfig({ maxPods: 62 }))).includes('1 change, 0 refused'), 30);
  });

  it('brings a setting back once the reason to set it aside is gone', async () => {
    // The lab's kernel.panic is a plain file. A kubelet without protectKernelDefaults puts it right itself.
    await on('systemctl stop kubelet; echo 0 >/proc/sys/kernel/panic; systemctl start kubelet');
    await eventually(async () => /set aside protectKernelDefaults/.test(await on('cat /var/lib/nodetailor/log')), 30);
    await eventually(async () => /set aside[^]*committed/.test(await on('cat /var/lib/nodetailor/log')));
    await awaitPhase('node1', 'Updated');
    expect(await configz('node1')).toMatchObject(PROTECTED);
  });

  it('keeps a pod that a static pod would preempt, and starts one that fits', async () => {
    await kubectl('apply -f -', sleeper('work', '400Mi', { nodeName: 'node1' }));
    await kubectl('wait pod/work --for=condition=Ready --timeout=60s');
    const withStatic = (memory: string) => {
      const files = [{ path: '/etc/kubernetes/manifests/mine.yaml', content: JSON.stringify(sleeper('mine', memory)) }];
      return kubeletConfig(PROTECTED, { files, rollout: { drain: 'Never' } });
    };
    const refused = await tryApply(withStatic('900Mi'));
    expect(refused.status).toEqual(1);
    expect(refused.all).toEqual(expect.stringContaining('with the static pod default/mine'));
    expect((await apply(withStatic('100Mi'))).stdout).toContain('start the static pod default/mine');
    await eventually(async () => (await get('pod mine-node1')).status.phase === 'Running');
    expect((await get('pod work')).status.phase).toBe('Running');
    await succeeds(cli('delete workers --yes'));
  });

  it("reads the node's mounts, and that it is a container", async () => {
    await on(`mkdir -p /opt/sealed /etc/nodetailor
      mount -t tmpfs -o ro tmpfs /opt/sealed; mount -t tmpfs tmpfs /etc/nodetailor`);
    const text = await plan(
      kubeletConfig(
        { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' },
        { files: [{ path: '/opt/sealed/a', content: '' }], sysctls: { 'vm.swappiness': '1' } },
      ),
      `--probe ${IMAGE.join(' ')}`,
    );
    await on('umount /opt/sealed /etc/nodetailor; rmdir /etc/nodetailor');
    for (const part of ['/opt/sealed is read-only', 'loses /etc at a reboot', 'is a container (lab)']) {
      expect(text).toContain(part);
    }
  });

  it.each([
    ['rke2', 'rke2-agent.service', 'while :; do kubelet "${args[@]}"; sleep 5; done'],
    ['k3s', 'k3s-agent.service', 'exec -a k3s kubelet "${args[@]}"'],
  ])('changes all but the kubelet on an imitation of %s', async (program, unit, start) => {
    await on(`if [ ! -e /run/arguments ]; then
        cat /proc/$(systemctl show --value -p MainPID kubelet)/cmdline >/run/arguments
        files=$(systemctl show --value -p FragmentPath -p DropInPaths kubelet)
        systemctl disable --now kubelet; rm $files
      else systemctl stop rke2-agent; rm -r /var/lib/rancher/rke2 /etc/systemd/system/rke2-agent.service; fi`);
    await becomes(program, unit, start);
    const pid = () => on(`systemctl show --value -p MainPID ${unit}`);
    const before = await pid();

    const harmless = { sysctls: { 'net.core.somaxconn': '777' }, files: [{ path: '/etc/hello', content: program }] };
    await apply(profile(harmless));
    expect(await on('cat /proc/sys/net/core/somaxconn /etc/hello')).toBe(`777\n${program}`);
    const refused = await tryApply(kubeletConfig({ maxPods: 50 }, harmless));
    expect(refused.status).toEqual(1);
    expect(refused.all).toEqual(expect.stringContaining(`render --to ${program} --out DIR`));
    await succeeds(cli('delete workers --yes'));
    expect(await pid()).toEqual(before);
    expect(await on('ls /etc')).toEqual(expect.not.stringContaining('hello'));
  });
});
