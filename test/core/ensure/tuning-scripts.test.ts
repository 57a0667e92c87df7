// What the VM cannot show, against a fake root with fake system commands.
import { readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { profile, rendered } from '../../support/documents.ts';
import { FULL_TUNING } from '../../support/everything.ts';
import { run, scratch } from '../../support/run.ts';

const NO_OP = '#!/bin/sh\n';

function fakeMachine(files: Record<string, string>, tuning: object = { ...FULL_TUNING, rps: 'Virtual' }) {
  const root = scratch({
    ...rendered(profile({ machine: { runtime: 'cri-o' }, tuning })),
    'bin/sleep': NO_OP,
    'bin/systemctl': NO_OP,
    ...files,
  });
  return {
    root,
    read: (path: string) => readFileSync(`${root}/${path}`, 'utf8').trim(),
    start: (name: string, args: string[] = [], env = {}) =>
      run(`${root}/opt/bin/${name}.sh`, args, {
        env: { NODETAILOR_ROOT: root, PATH: `${root}/bin:${process.env.PATH}`, ...env },
      }),
  };
}

describe('hugepages-allocation', () => {
  const PAGES = 'sys/devices/system/node/node1/hugepages/hugepages-1048576kB/nr_hugepages';
  const env = { NUMA_NODE: '1', HUGEPAGES_SIZE: '1048576', HUGEPAGES_COUNT: '4' };

  it('allocates 1G pages', async () => {
    const machine = fakeMachine({ [PAGES]: '0\n' });
    expect((await machine.start('hugepages-allocation', [], env)).status).toEqual(0);
    expect(machine.read(PAGES)).toEqual('4');
  });

  it('fails when the kernel gives less, or the node is missing', async () => {
    const machine = fakeMachine({ [`${PAGES}.folder`]: '' });
    expect((await machine.start('hugepages-allocation', [], env)).stderr).toContain('no NUMA node 1');
    symlinkSync('/dev/null', `${machine.root}/${PAGES}`);
    expect(await machine.start('hugepages-allocation', [], env)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Asked for 4 pages'),
    });
  });
});

it('set-cpus-offline changes nothing if one CPU is missing', async () => {
  const machine = fakeMachine({ 'sys/devices/system/cpu/cpu6/online': '1\n' });
  expect((await machine.start('set-cpus-offline', [], { OFFLINE_CPUS: '6,7' })).status).toBe(1);
  expect(machine.read('sys/devices/system/cpu/cpu6/online')).toBe('1');
});

it.each(['etc/sysconfig/irqbalance', 'etc/default/irqbalance'])(
  'the irqbalance ban is reset in %s, once',
  async (path) => {
    const files = {
      [path]: 'A=1\nIRQBALANCE_BANNED_CPUS=ff\n#IRQBALANCE_BANNED_CPUS=',
      'etc/sysconfig/orig_irq_banned_cpus': 'ff',
    };
    const machine = fakeMachine(files, { cpu: { reserved: '0', isolated: '1' } });
    await machine.start('clear-irqbalance-banned-cpus');
    await machine.start('clear-irqbalance-banned-cpus');
    expect(machine.read(path)).toEqual('A=1\n#IRQBALANCE_BANNED_CPUS=\nIRQBALANCE_BANNED_CPUS=0');
    expect(machine.read('etc/sysconfig/orig_irq_banned_cpus')).toEqual('0');
  },
);

describe('cpuset-configure', () => {
  const CPUSET = 'sys/fs/cgroup/cpuset';
  it('confines the system on cgroup v1', async () => {
    const machine = fakeMachine({
      'proc/1/status': 'Cpus_allowed_list:\t0-1\n',
      [`${CPUSET}/cpuset.sched_load_balance`]: '1\n',
      [`${CPUSET}/cpuset.mems`]: '0\n',
      [`${CPUSET}/cgroup.procs`]: '1\n2\n',
      [`${CPUSET}/machine.slice/a/cpuset.cpus`]: '0-7\n',
    });
    expect((await machine.start('cpuset-configure')).status).toBe(0);
    const files = [
      'cpuset.sched_load_balance',
      'system/cpuset.cpus',
      'system/cgroup.procs',
      'machine.slice/a/cpuset.cpus',
    ];
    expect(files.map((file) => machine.read(`${CPUSET}/${file}`))).toEqual(['0', '0-1', '1\n2', '0-1']);
  });

  it('has nothing to do on cgroup v2', async () => {
    expect(
      (await fakeMachine({ 'sys/fs/cgroup/cgroup.controllers': 'cpuset\n' }).start('cpuset-configure')).status,
    ).toBe(0);
  });
});

it('set-rps-mask follows a renamed device, and forgives one that has gone', async () => {
  const systemctl =
    '#!/bin/sh\ncase $1 in list-units) echo "sys-devices-pci0-net-eth0.device loaded" ;; *) echo /sys/devices/pci0/net/ens3 ;; esac\n';
  const machine = fakeMachine({ 'bin/systemctl': systemctl, 'sys/class/net/ens3/queues/rx-0/rps_cpus': '03\n' });
  expect((await machine.start('set-rps-mask', ['eth0', '0'])).status).toBe(0);
  expect(machine.read('sys/class/net/ens3/queues/rx-0/rps_cpus')).toBe('0');
  expect((await machine.start('set-rps-mask', ['eth9', '0'])).status).toEqual(0);
  expect((await machine.start('set-rps-mask', ['eth0'])).status).toEqual(1);
});

it('tune-kernel sets governors and frequency limits, and fails where a CPU has no control', async () => {
  const cpufreq = (cpu: number, file: string) => `sys/devices/system/cpu/cpu${cpu}/cpufreq/scaling_${file}`;
  const files = [0, 2, 3, 4].flatMap((cpu) => [
    [cpufreq(cpu, 'governor'), 'powersave'],
    [cpufreq(cpu, 'max_freq'), '1'],
  ]);
  const machine = fakeMachine({ ...Object.fromEntries(files), 'proc/irq/default_smp_affinity': 'ff' });
  expect(await machine.start('tune-kernel')).toMatchObject({
    status: 1,
    stderr: 'CPU 5 has no frequency control, so its limit is not set.\n',
  });
  expect([cpufreq(0, 'governor'), cpufreq(0, 'max_freq'), cpufreq(2, 'max_freq')].map(machine.read)).toEqual([
    'performance',
    '2800000',
    '2500000',
  ]);
});

it('set-net-queues sets only the chosen cards', async () => {
  const ethtool =
    '#!/bin/sh\nf=$NODETAILOR_ROOT/queues-$2\ncase $1 in --set*) echo "$4" >"$f" ;; *) echo "Combined: 64"; echo "Combined: $(cat "$f")" ;; esac\n';
  const cards = { eno1: '0x1592', eno2: '0x0001', ens1: '0x0001' };
  const files = Object.entries(cards).flatMap(([name, id]) => [
    [`sys/class/net/${name}/device/vendor`, '0x8086'],
    [`sys/class/net/${name}/device/device`, id],
    [`queues-${name}`, '8'],
  ]);
  const machine = fakeMachine({ ...Object.fromEntries(files), 'bin/ethtool': ethtool });
  expect((await machine.start('set-net-queues')).status).toBe(0);
  expect(Object.keys(cards).map((name) => machine.read(`queues-${name}`))).toEqual(['1', '8', '1']);
});

describe('kernel arguments', () => {
  const tuning = {
    cpu: { reserved: '0', isolated: '1' },
    hugepages: {
      pages: [
        { size: '1G', count: 4 },
        { size: '2M', count: 512 },
      ],
    },
  };
  const line = /ARGUMENTS='(.*)'/.exec(fakeMachine({}, tuning).read('opt/bin/verify-boot-tuning.sh'))![1]!;
  const regrouped = line.replace('hugepages=4 hugepagesz=2M', 'hugepagesz=2M hugepages=4');

  it.each([
    [line, '4', ''],
    [regrouped, '4', 'out of order'],
    [line, '3', 'the kernel gave 3'],
  ])('are verified at boot (%#)', async (cmdline, granted, complaint) => {
    const files = {
      'proc/cmdline': `ro ${cmdline} quiet\n`,
      'proc/sys/net/core/rps_default_mask': '1',
      'sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages': granted,
      'sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages': '512',
    };
    expect(await fakeMachine(files, tuning).start('verify-boot-tuning')).toMatchObject({
      status: complaint ? 1 : 0,
      stderr: expect.stringContaining(complaint),
    });
  });

  it.each([
    ['cat', 0],
    ["sed 's/hugepagesz=1G //'", 1],
  ])('go through a grubby that keeps them as `%s` does', async (filter, status) => {
    const grubby = `#!/bin/sh\nf=$NODETAILOR_ROOT/entry\ncase $1 in --info*) cat "$f" ;; *) echo "\${2#--args=}" | ${filter} >>"$f" ;; esac\n`;
    const machine = fakeMachine({ 'bin/grubby': grubby, entry: '' }, tuning);
    expect((await machine.start('set-kernel-arguments')).status).toBe(status);
    if (status !== 0) return;
    await machine.start('set-kernel-arguments');
    expect(machine.read('entry')).toBe(line);
  });
});
