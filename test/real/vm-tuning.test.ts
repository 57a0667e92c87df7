import { cpSync } from 'node:fs';
import { expect, it } from 'vitest';
import { writeFiles } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';
import { renderText } from './support/render.ts';
import { applyIgnition } from './support/validators.ts';
import { bootAndProbe, imageWithKubelet, WAIT_FOR_KUBELET } from './support/vm.ts';

const SPEC = {
  machine: { cpus: 8, numa: ['0-3', '4-7'], memory: '1900Mi' },
  bootstrap: { clusterDNS: ['10.96.0.10'] },
  kubelet: { config: { kubeReserved: { memory: '100Mi' }, systemReserved: { memory: '100Mi' } } },
  tuning: {
    cpu: { reserved: '0-1', isolated: '2-5', offlined: '6,7', balanceIsolated: false },
    hugepages: {
      defaultHugepagesSize: '2M',
      pages: [
        { size: '2M', count: 16 },
        { size: '2M', count: 64, node: 1 },
      ],
    },
    numa: { topologyPolicy: 'single-numa-node' },
    rps: 'Virtual',
    globallyDisableIrqLoadBalancing: true,
    additionalKernelArgs: ['example.a=1', 'example.b=2', 'example.a=1'],
  },
};
const ALLOW = ['--allow-missing', 'crio-annotations'];

const PROBES = {
  kubelet: WAIT_FOR_KUBELET,
  managers: 'grep -ohE \'"(policyName|defaultCpuSet)":"[^"]*"\' /var/lib/kubelet/{cpu,memory}_manager_state | xargs',
  restarts: 'systemctl show --value -p NRestarts kubelet',
  pages: 'cat /sys/devices/system/node/node[01]/hugepages/hugepages-2048kB/nr_hugepages | xargs',
  cpus: 'cat /sys/devices/system/cpu/{offline,isolated,nohz_full} | xargs',
  repeats: "grep -o 'example[^ ]*' /proc/cmdline | xargs",
  virtualRps:
    'ip link add v0 numrxqueues 2 type veth peer name v1; udevadm settle; cat /sys/class/net/v0/queues/rx-0/rps_cpus',
  // Loading the driver again makes a new physical interface, now that the default mask is in place.
  physicalRps:
    'rmmod virtio_net; modprobe virtio_net; udevadm settle; sleep 8; cat /sys/class/net/e*/queues/rx-0/rps_cpus',
  kernel:
    'cat /sys/kernel/mm/transparent_hugepage/enabled /proc/sys/vm/stat_interval /proc/irq/default_smp_affinity | xargs',
  irqbalance: 'grep ^IRQBALANCE_BANNED_CPUS /etc/default/irqbalance',
  clock: "grep -o 'tsc=[^ ]*' /proc/cmdline | tail -1",
  units: 'systemctl is-active tune-kernel verify-boot-tuning set-cpus-offline | xargs',
  failed: 'systemctl --failed --no-legend',
};
const TUNED = {
  kubelet: 'active',
  managers: 'policyName:static defaultCpuSet:0-5 policyName:Static',
  restarts: '0',
  pages: '8 64',
  cpus: '6-7 2-5 2-5',
  repeats: 'example.a=1 example.b=2 example.a=1',
  virtualRps: '03',
  physicalRps: '00',
  kernel: 'always madvise [never] 10 03',
  irqbalance: 'IRQBALANCE_BANNED_CPUS=0000003c',
  clock: 'tsc=reliable',
  units: 'active active active',
  failed: '',
};

describeInFull('tuning on a booted kernel', 'tools', () => {
  it('holds through Ignition', async () => {
    const config = await renderText(SPEC, 'ignition', ...ALLOW);
    const job = await imageWithKubelet();
    cpSync(await applyIgnition(config, '--ignore-unsupported'), `${job}/root`, { recursive: true });
    writeFiles(job, {
      cmdline: JSON.parse(config).kernelArguments.shouldExist.join(' '),
      // Ignition enables units by a preset, which systemd applies on a machine's first boot.
      'root/etc/machine-id': 'uninitialized\n',
      'root/etc/systemd/system-preset/99-rest.preset': 'disable *\n',
    });
    expect(await bootAndProbe(job, PROBES)).toEqual({ ...TUNED, boots: '1' });
  });

  it('holds through cloud-init, which sets GRUB up and reboots once before the kubelet starts', async () => {
    const job = await imageWithKubelet();
    writeFiles(job, {
      'user-data': await renderText(SPEC, 'cloud-init', ...ALLOW),
      // What a join command at the end of the first boot would do.
      'root/etc/systemd/system/cloud-final.service.d/try-kubelet.conf':
        "[Service]\nExecStartPre=/bin/sh -c '[ -e /first-boot ] || { systemctl start kubelet; systemctl is-active kubelet >/first-boot; true; }'\n",
    });
    const seen = await bootAndProbe(job, {
      // On the first boot this waits for the reboot to end it.
      firstBoot:
        'if [ -e /run/nodetailor/reboot-needed ]; then sleep 300; fi; cat /first-boot; [ -e /run/nodetailor/reboot-needed ] || echo settled',
      ...PROBES,
      image: "grep -c 'from.image=1' /proc/cmdline",
    });
    expect(seen).toEqual({ ...TUNED, firstBoot: 'inactive\nsettled', image: '1', boots: '2' });
  });
});
