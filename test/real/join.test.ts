import { copyFileSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { KERNEL_DEFAULTS } from '../../src/core/kubelet/kernel-defaults.ts';
import { HOSTILE } from '../support/documents.ts';
import { writeFiles } from '../support/run.ts';
import { describeReal, kubeletPath, LAB_DIR } from './support/judges.ts';
import { configz, copyToNode, eventually, get, isReady, kubectl, lab, onNode, useLab } from './support/lab.ts';
import { renderTree } from './support/render.ts';

const kubelet = {
  config: { maxPods: 77, evictionHard: { 'memory.available': '150Mi' }, clusterDNS: ['10.96.0.53'] },
  flags: { 'image-gc-high-threshold': '90', 'node-labels': 'example.com/pool=a', 'storage-driver-user': HOSTILE },
};
const IN_EFFECT = {
  maxPods: 77,
  imageGCHighThresholdPercent: 90,
  clusterDNS: ['10.96.0.53'],
  evictionHard: { 'memory.available': '150Mi', 'nodefs.available': '10%' },
};

async function commandLine(node: string): Promise<string[]> {
  return (await onNode(node, 'cat /proc/$(systemctl show --value -p MainPID kubelet)/cmdline')).split('\0');
}

describeReal('rendered files on lab nodes', 'cluster', () => {
  useLab(1);

  it('make a bare machine join the cluster', async () => {
    // The hardened configuration reserves 2Gi of disk.
    await lab(['add', 'node2', 'bare'], { env: { LAB_NODE_DISK_MB: '4096' } });
    // Swap belongs to the kernel that the lab shares with this machine, so the VM tests that step.
    const tree = await renderTree({
      bootstrap: { disableSwap: false, hostname: 'node2' },
      kubelet,
      dedicatedTo: ['example.com/device'],
    });
    const cluster = { server: 'https://10.77.0.1:6443', 'certificate-authority': '/etc/kubernetes/pki/ca.crt' };
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'lab',
      clusters: [{ name: 'lab', cluster }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
      users: [{ name: 'lab', user: { token: readFileSync(`${LAB_DIR}/state/token`, 'utf8').trim() } }],
    };
    writeFiles(tree, {
      'etc/kubernetes/pki/ca.crt': readFileSync(`${LAB_DIR}/state/pki/ca.crt`),
      'etc/kubernetes/bootstrap-kubelet.conf': JSON.stringify(kubeconfig),
      'usr/sbin/modprobe': '#!/bin/sh\n# A stand-in: lab nodes have no modules.\n',
    });
    copyFileSync(kubeletPath('1.34.3'), `${tree}/opt/bin/kubelet`);
    await copyToNode('node2', tree);
    // In a lab node these six are plain files.
    const presets = Object.entries(KERNEL_DEFAULTS).map(
      ([name, value]) => `echo ${value} >/proc/sys/${name.replaceAll('.', '/')}`,
    );
    await onNode('node2', `${presets.join('\n')}\nsystemctl reboot || true`);

    await eventually(async () => {
      await onNode('node2', `systemctl is-enabled kubelet\n${presets.join('\n')}`);
      return isReady('node2');
    }, 120);
    await eventually(async () => {
      const pending = (await get('csr')).items.filter((request: any) => !request.status.conditions);
      for (const { metadata } of pending) await kubectl(`certificate approve ${metadata.name}`);
      expect(await configz('node2')).toMatchObject({
        ...IN_EFFECT,
        protectKernelDefaults: true,
        kubeReserved: { cpu: '200m' },
      });
    });
    const node = await get('node node2');
    expect(node.spec.taints).toContainEqual({ key: 'example.com/device', effect: 'NoSchedule' });
    expect(node.metadata.labels['example.com/pool']).toBe('a');
    expect(await commandLine('node2')).toEqual(
      expect.arrayContaining(['10.77.0.12', `--storage-driver-user=${HOSTILE}`]),
    );
    expect(await onNode('node2', 'systemctl is-active kubelet-healthcheck container-runtime-healthcheck')).toBe(
      'active\nactive\n',
    );
  });

  it("take effect on a kubeadm node, past the image's own flags, and at the next boot", async () => {
    const theirs = '--max-pods 50 --cluster-dns=10.96.0.1 --eviction-hard=memory.available<50Mi,nodefs.available<10%';
    await onNode('node1', 'cat >/etc/default/kubelet', `KUBELET_EXTRA_ARGS=${theirs}\n`);
    await copyToNode('node1', await renderTree({ kubelet }));
    await onNode('node1', 'systemctl daemon-reload; systemctl restart kubelet');
    await eventually(async () => expect(await configz('node1')).toMatchObject(IN_EFFECT));
    expect(await commandLine('node1')).toContain(`--storage-driver-user=${HOSTILE}`);

    await lab(['reboot', 'node1']);
    expect(await eventually(() => configz('node1'))).toMatchObject(IN_EFFECT);
    expect(await onNode('node1', 'systemctl show --value -p NRestarts kubelet; ls /ran 2>/dev/null || true')).toBe(
      '0\n',
    );
  });
});
