import { expect, it } from 'vitest';
import { shellWord } from '../../src/core/ensure/script.ts';
import { HOSTILE } from '../support/documents.ts';
import { EVERYTHING } from '../support/everything.ts';
import { writeFiles } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import { renderText } from './support/render.ts';
import { bootAndProbe, imageWithKubelet, WAIT_FOR_KUBELET } from './support/vm.ts';

const MAKE_SWAP = `[Service]
ExecStartPre=/bin/sh -c 'fallocate -l 32M /swapfile && chmod 600 /swapfile && mkswap /swapfile && swapon /swapfile && cp /proc/swaps /swaps-before'
`;

describeInFull('a whole kubelet service on a booted kernel', 'tools', () => {
  it('loads modules, turns swap off and sets the sysctls, through cloud-init', async () => {
    const job = await imageWithKubelet();
    writeFiles(job, {
      'user-data': await renderText(
        { ...EVERYTHING, kernelModules: ['nf_nat'], bootstrap: { clusterDNS: ['10.96.0.10'] } },
        'cloud-init',
      ),
      'root/etc/fstab': '# swap\n/swapfile none swap sw,noauto 0 0\n',
      'root/etc/systemd/system/containerd.service.d/swap.conf': MAKE_SWAP,
    });
    const seen = await bootAndProbe(job, {
      kubelet: WAIT_FOR_KUBELET,
      restarts: 'systemctl show --value -p NRestarts kubelet',
      address: 'tr "\\0" "\\n" </proc/$(systemctl show --value -p MainPID kubelet)/cmdline | tail -n 1',
      modules:
        "cut -d' ' -f1 /proc/modules | grep -xE 'ip_vs(_rr|_wrr|_sh)?|br_netfilter|nf_conntrack|nf_nat' | sort | xargs",
      swap: 'grep -c swapfile /swaps-before /proc/swaps /etc/fstab /etc/fstab.orig | xargs',
      sysctls:
        'sysctl -n kernel.panic vm.overcommit_memory net.bridge.bridge-nf-call-iptables vm.max_map_count net.ipv4.ip_local_port_range | xargs',
      files: `cat /etc/hostname ${shellWord(`/etc/example/kept ${HOSTILE}`)}; stat -c %a ${shellWord(`/etc/example/${HOSTILE}`)}`,
      units: 'systemctl is-active example kubelet-healthcheck container-runtime-healthcheck | xargs',
      failed: 'systemctl --failed --no-legend',
    });
    expect(seen).toEqual({
      kubelet: 'active',
      restarts: '0',
      address: '192.0.2.5',
      modules: 'br_netfilter ip_vs ip_vs_rr ip_vs_sh ip_vs_wrr nf_conntrack nf_nat',
      swap: '/swaps-before:1 /proc/swaps:0 /etc/fstab:0 /etc/fstab.orig:1',
      sysctls: '10 1 1 262144 20000 60000',
      files: 'node\nours\n600',
      units: 'active active active',
      failed: '',
      boots: '1',
    });
  });
});
