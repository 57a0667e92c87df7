// The rules for kernelArguments and hugepages: offline, and on a node of its own size.
import { describe, expect, it } from 'vitest';
import { evaluate } from '../../../src/core/check/check-profile.ts';
import { defaultSetup } from '../../../src/core/check/setup.ts';
import { goalOf } from '../../../src/core/change/goal.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { ONE } from '../../../src/core/values/quantity.ts';
import { discover } from '../../../src/host/discover.ts';
import { check } from '../../../src/index.ts';
import { converted, findings } from '../../support/distros.ts';
import { profile, profileText } from '../../support/documents.ts';
import { FakeHost, profileOf } from '../../support/fake-host/index.ts';

const machine = {
  cpus: 8,
  memory: '8Gi',
  arch: 'amd64',
  siblings: ['0,4', '1,5', '2,6', '3,7'],
  numa: ['0-1,4-5', '2-3,6-7'],
};
const cpu = { reserved: '0,4', isolated: '1-3,5-7' };
const reserving = (cpus: string) => ({ kubelet: { config: { reservedSystemCPUs: cpus } } });
const pages = (size: string, count: number, node?: number) => ({ size, count, ...(node !== undefined && { node }) });

/** The codes, each once, with a `?` after a warning. */
function verdict(spec: object): string {
  const { diagnostics } = check(profile({ machine, ...spec }));
  const codes = diagnostics.filter(({ code }) => !['cannot-express', 'large-reservation'].includes(code));
  return [...new Set(codes.map(({ code, severity }) => (severity === 'warning' ? `${code}?` : code)))].join(' ');
}

describe('kernel arguments', () => {
  const FORBIDDEN = `root=/dev/sda1 rootflags=subvol=a rootfstype=xfs nfsroot=a:/b mount.usr=/dev/b rd.lvm.lv=a/b resume=/dev/b
    BOOT_IMAGE=/a initrd=/a noinitrd init=/bin/sh rdinit=/bin/sh systemd.unit=rescue.target rd.systemd.unit=a.target
    systemd.run=/bin/a single S 1 -b emergency rd.break break=top panic=0 panic=10 sysctl.kernel.panic=0
    sysctl.kernel/panic=0 nodetailor.trial=1 rd.emergency=halt rd.shell systemd.crash-action=freeze
    systemd.watchdog-device=/dev/null softdog.soft-noboot=1 modprobe.blacklist=a,softdog module-blacklist=softdog
    rd.driver.blacklist=softdog systemd.mask=nodetailor-restore.service module_blacklist=watchdog
    initcall_blacklist=watchdog_init sysctl.kernel.modules_disabled=1`;
  it.each(FORBIDDEN.split(/\s+/))('refuses %s', (word) => {
    expect(verdict({ kernelArguments: [`quiet ${word}`] })).toBe('forbidden-kernel-argument');
  });

  const ALLOWED = `transparent_hugepage=never rootdelay=9999 rootwait init_on_alloc=1 initcall_blacklist=a panic_on_warn
    oops=panic nmi_watchdog=0 nowatchdog mitigations=off modprobe.blacklist=virtio_blk md_mod.start_ro=1 loop.max_loop=8
    usbcore.autosuspend=-1 boot_delay=1 systemd.mask=apt-daily.timer mem=nopentium mem=4G nosmt hugepagesz=2048k`;
  it.each(ALLOWED.split(/\s+/))('allows %s', (word) => {
    expect(verdict({ kernelArguments: [word] })).toBe('');
  });

  it.each([
    '"root=/dev/a"',
    'in"it"=/a',
    '--',
    'a -- b',
    'a\troot=/b',
    'a\nb',
    'a=$(b)',
    'a;b',
    "a='b'",
    '',
    'a'.repeat(1701),
  ])('refuses the text %j', (text) => expect(verdict({ kernelArguments: [text] })).toContain('invalid-value'));

  it.each([
    'nosmt',
    'nosmt=force',
    'nosmp',
    'nr_cpus=4',
    'nr-cpus=0x4',
    'maxcpus=0',
    'possible_cpus=2',
    'mitigations=auto,nosmt',
    'l1tf=full',
  ])('refuses %s only if it takes a reserved CPU', (word) => {
    expect(verdict({ kernelArguments: [word], ...reserving('0,4') })).toBe('not-on-machine');
    expect(verdict({ kernelArguments: [word], ...reserving('0') })).toBe('');
  });

  it.each<[object, string]>([
    [{ kernelArguments: ['systemd.mask=kubelet'] }, 'stops-node-service'],
    [
      { kernelArguments: ['nr_cpus=1'], kubelet: { config: { kubeReserved: { cpu: '2' } } } },
      'reservation-exceeds-capacity',
    ],
    [{ kernelArguments: ['nosmt'], tuning: { cpu: { reserved: '0', isolated: '1-7' } } }, 'not-on-machine'],
    [{ kernelArguments: ['nosmt'], tuning: { cpu: { reserved: '0', isolated: '1-3' } } }, ''],
    [{ tuning: { cpu, additionalKernelArgs: ['init=/bin/sh'] } }, 'forbidden-kernel-argument'],
    [{ tuning: { cpu, additionalKernelArgs: ['panic=0'] } }, 'forbidden-kernel-argument'],
    [{ tuning: { cpu, additionalKernelArgs: ['panic=10', 'rootflags=pquota'] } }, ''],
    [{ rollout: { reboot: 'Auto', rebootTimeout: '30s' } }, 'conflicting-settings'],
    [{ files: [{ path: '/etc/grub.d/99_nodetailor', content: '' }] }, 'file-conflict'],
    [{ files: [{ path: '/boot/grub2/nodetailor/trial.cfg', content: '' }] }, 'file-conflict'],
    [{ rollout: { reboot: 'Signal', rebootTimeout: '18h' } }, ''],
    [{ rollout: { reboot: 'Signal', rebootTimeout: '24h' } }, 'invalid-value'],
  ])('%j gives "%s"', (spec, codes) => expect(verdict(spec)).toBe(codes));

  it('points at the entry', () => {
    const text = profileText('kernelArguments:\n- quiet\n- root=/dev/a');
    expect(findings({ 'a.yaml': text })).toEqual(['7 forbidden-kernel-argument']);
  });
});

describe('huge pages', () => {
  const TOO_MANY = 'reservation-exceeds-capacity';
  it.each<[object, string]>([
    [{ hugepages: [pages('2M', 512), pages('1G', 2, 1)] }, ''],
    [{ hugepages: [pages('1G', 7)] }, ''],
    [{ hugepages: [pages('2M', 3790)] }, ''],
    [{ hugepages: [pages('2M', 3791)] }, TOO_MANY],
    [{ hugepages: [pages('1G', 7)], kubelet: { config: { kubeReserved: { memory: '600Mi' } } } }, TOO_MANY],
    [{ hugepages: [pages('1G', 4)], kernelArguments: ['mem=4G'] }, TOO_MANY],
    [{ hugepages: [pages('2M', 2048)], kernelArguments: ['hugepagesz=1G', 'hugepages=4'] }, TOO_MANY],
    [{ kernelArguments: ['hugepages=4000'] }, TOO_MANY],
    [{ kernelArguments: ['hugepages=8', 'default-hugepagesz=1g'] }, TOO_MANY],
    [{ kernelArguments: ['hugepages=0:2000,1:2000'] }, TOO_MANY],
    [{ kernelArguments: ['sysctl.vm.nr_hugepages=4000'] }, TOO_MANY],
    [{ kernelArguments: ['mem=256M'] }, TOO_MANY],
    [{ kernelArguments: ['mem=256M'], machine: {} }, TOO_MANY],
    [{ hugepages: [pages('2M', 8)], machine: { memory: '600Mi' } }, ''],
    [{ hugepages: [pages('2Mi', 1)] }, 'invalid-value'],
    [{ hugepages: [pages('32M', 1)] }, 'invalid-value'],
    [{ hugepages: [pages('32M', 1)], machine: {} }, 'needs-attention?'],
    [{ hugepages: [pages('2M', -1)] }, 'invalid-value'],
    [{ kernelArguments: ['hugepagesz=3M'] }, 'invalid-value'],
    [{ kernelArguments: ['hugepages=many'] }, 'invalid-value'],
    [{ hugepages: [pages('2M', 1, 2)] }, 'not-on-machine'],
    [{ hugepages: [pages('1G', 4, 0)] }, 'needs-attention?'],
    [{ hugepages: [pages('2M', 1), pages('2M', 2)] }, 'duplicate-entry'],
    [{ kernelArguments: ['hugepages=1', 'hugepages=2'] }, 'duplicate-entry'],
    [{ hugepages: [pages('2M', 1)], kernelArguments: ['hugepages=2'] }, 'conflicting-settings'],
    [{ hugepages: [pages('2M', 1)], sysctls: { 'vm.nr_hugepages': '2' } }, 'conflicting-settings'],
    [{ hugepages: [pages('2M', 1)], tuning: { cpu, hugepages: { pages: [pages('2M', 2)] } } }, 'conflicting-settings'],
    [{ hugepages: [pages('2M', 1)], tuning: { cpu, hugepages: { pages: [pages('1G', 2)] } } }, ''],
  ])('%j gives "%s"', (spec, codes) => expect(verdict(spec)).toBe(codes));
});

describe('on a running node', () => {
  const facts = discover(FakeHost.create().host);
  const sized = (gibibytes: bigint, cores: bigint[]) => ({
    ...facts.machine,
    memory: gibibytes * 2n ** 30n * ONE,
    cpus: 0b1111n,
    cores,
  });
  const errors = (spec: object, own: typeof facts.machine) =>
    goalOf([profileOf({ machine: { memory: '1Ti' }, ...spec })], { ...facts, machine: own })
      .diagnostics.filter(({ severity }) => severity === 'error')
      .map(({ code }) => code);
  const [threads, cores] = [
    [0b0011n, 0b1100n],
    [1n, 2n, 4n, 8n],
  ];

  it("counts the node's own memory and threads", () => {
    const large = { hugepages: [pages('2M', 1900)] };
    expect(errors(large, sized(4n, cores))).toContain('reservation-exceeds-capacity');
    expect(errors(large, sized(8n, cores))).not.toContain('reservation-exceeds-capacity');
    const nosmt = { kernelArguments: ['nosmt'], ...reserving('0-1') };
    expect(errors(nosmt, sized(8n, threads))).toContain('not-on-machine');
    expect(errors(nosmt, sized(8n, cores))).not.toContain('not-on-machine');
    expect(errors({ kernelArguments: ['init=/a'] }, sized(8n, cores))).toContain('forbidden-kernel-argument');
  });

  it.each(['2', '2-3'])('wants the same arguments after a boot with nosmt, isolating %s', (isolated) => {
    const tuning = { cpu: { reserved: '0', isolated }, additionalKernelArgs: ['nosmt'] };
    const words = (own: typeof facts.machine) =>
      evaluate([profileOf({ tuning })], own, defaultSetup(startOf('test'))).config.kernelArguments?.words;
    const before = words(sized(8n, threads));
    expect(before).toContain('systemd.cpu_affinity=0');
    expect(words({ ...sized(8n, [1n, 4n]), cpus: 0b0101n })).toEqual(before);
    expect(words({ ...sized(8n, [1n, 4n]), switchedOff: 0b1010n })).toEqual(before);
  });
});

describe('init --from', () => {
  it("converts GKE's huge pages", () => {
    const { spec, errors } = converted({
      'a.yaml': 'linuxConfig:\n  hugepageConfig: {hugepage_size2m: 8, hugepage_size1g: 1}',
    });
    expect([spec, errors]).toMatchObject([{ hugepages: [pages('2M', 8), pages('1G', 1)] }, []]);
  });

  it("converts Talos's arguments, and names those that it cannot", () => {
    const files = {
      'a.yaml': 'machine:\n  install:\n    extraKernelArgs: [iommu=pt, -console, talos.platform=metal, panic=3]',
    };
    expect(findings(files)).toEqual([]);
    expect(converted(files).errors).toContain('cannot-express');
    expect(converted(files, ['extraKernelArgs'])).toMatchObject({
      spec: { kernelArguments: ['iommu=pt'] },
      errors: [],
    });
  });
});
