// The real boot.sh, against a fake GRUB.
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { rebootRefusal } from '../../src/core/change/kernel/boot-loader.ts';
import type { BootFacts } from '../../src/core/change/facts.ts';
import { readBootLoader } from '../../src/host/boot-loader.ts';
import { bootScript } from '../../src/host/boot-script.ts';
import { Host, type Ran } from '../../src/host/host.ts';
import {
  blsEntry,
  bootFakeGrub,
  grubenvWith,
  IMAGE_ARGUMENTS,
  installFakeBls,
  installFakeGrub,
  RELEASE,
  updateFakeGrub,
} from '../support/fake-boot.ts';
import { scratch, writeFiles } from '../support/run.ts';
import { sweepRows } from '../support/sweep.ts';

const ENTRY = `boot/loader/entries/m-${RELEASE}.conf`;
const IMAGE = IMAGE_ARGUMENTS.join(' ');
type Loader = 'grub' | 'bls';

class Machine {
  readonly root = scratch({ 'bin/systemctl': '#!/bin/sh\n', 'boot.sh': bootScript });
  readonly host = new Host(this.root, [], { PATH: `${this.root}/bin:/usr/bin:/bin`, NODETAILOR_ROOT: this.root });

  constructor(readonly loader: Loader = 'grub') {
    (loader === 'grub' ? installFakeGrub : installFakeBls)(this.root);
  }

  try(...words: string[]): Ran {
    return this.host.run('sh', `${this.root}/boot.sh`, ...words);
  }

  run(...words: string[]): string {
    const { ok, stdout, stderr } = this.try(...words);
    expect({ ok, stderr }).toEqual({ ok: true, stderr: '' });
    return stdout.trim();
  }

  /** What the boot has beyond the image's arguments. */
  boot(options?: { canSave: boolean }): string {
    return bootFakeGrub(this.root, options).join(' ').replace(IMAGE, '').trim();
  }

  begin(id: string, ...words: string[]): string {
    this.run('prepare', id, '600', ...words);
    this.run('arm', id);
    return this.boot();
  }

  keep(id: string, ...words: string[]): void {
    this.begin(id, ...words);
    this.run('keep', id);
  }

  write(files: Record<string, string>): void {
    writeFiles(this.root, files);
  }

  read(path: string): string {
    return readFileSync(`${this.root}/${path}`, 'utf8');
  }

  facts(): BootFacts {
    return readBootLoader(this.host);
  }

  files(): Record<string, string> {
    const paths = ['boot', 'etc'].flatMap((top) =>
      readdirSync(`${this.root}/${top}`, { recursive: true, encoding: 'utf8' }).map((path) => `${top}/${path}`),
    );
    const plain = paths.filter((path) => path !== 'boot/mkconfig-runs' && statSync(`${this.root}/${path}`).isFile());
    return Object.fromEntries(plain.map((path) => [path, this.read(path)]));
  }

  /** As `render` leaves a machine. */
  render(line: string): void {
    this.write({ 'opt/bin/set-kernel-arguments.sh': `ARGUMENTS='${line}'\n` });
    if (this.loader === 'bls') {
      this.write({ [ENTRY]: blsEntry(RELEASE, `${IMAGE} ${line}`) });
    } else {
      this.write({ 'etc/default/grub.d/zz-nodetailor.cfg': `GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX "'${line}'\n` });
      updateFakeGrub(this.root);
    }
    this.boot();
  }

  /** A BLS entry gets its options from /proc/cmdline, as where there is no /etc/kernel/cmdline. */
  upgradeKernel(): void {
    this.write({ 'boot/vmlinuz-6.2.0-1': '' });
    if (this.loader === 'grub') return updateFakeGrub(this.root);
    const options = this.read('proc/cmdline').trim().replace(/^\S+ /, '');
    this.write({ 'boot/loader/entries/m-6.2.0-1.conf': blsEntry('6.2.0-1', options) });
    this.host.run('grub2-editenv', `${this.root}/boot/grub2/grubenv`, 'set', 'saved_entry=m-6.2.0-1');
    this.run('adopt');
  }
}

const LOADERS: Loader[] = ['grub', 'bls'];
const SCENARIOS: [name: string, scenario: (machine: Machine) => void][] = [
  [
    'keeps a confirmed trial, through a kernel upgrade',
    (machine) => {
      const forDracut = machine.loader === 'bls' ? ' rd.emergency=reboot' : '';
      expect(machine.begin('a', 'x=1', 'y=*')).toBe(`x=1 y=* panic=10 oops=panic nodetailor.trial=a${forDracut}`);
      expect(machine.run('state', 'a')).toBe('on-trial');
      machine.run('keep', 'a');
      machine.run('keep', 'a');
      expect(machine.facts()).toEqual({
        loader: machine.loader,
        base: IMAGE_ARGUMENTS,
        kept: ['x=1', 'y=*'],
        found: [],
        room: expect.any(Number),
      });
      machine.upgradeKernel();
      expect(machine.boot()).toBe('x=1 y=*');
      expect(machine.read('proc/cmdline')).toContain('vmlinuz-6.2.0-1');
      expect(machine.run('state', 'a')).toBe('kept');
    },
  ],
  [
    'falls back to the kept arguments',
    (machine) => {
      machine.keep('a', 'x=1');
      expect(machine.begin('b', 'x=2')).toMatch(/^x=2 panic/);
      expect(machine.boot()).toBe('x=1');
      expect(machine.run('state', 'b')).toBe('fell-back');
      expect(machine.try('keep', 'b').stderr).toBe('This boot is not the trial b.');
      expect(machine.try('arm', 'b').ok).toBe(false);
      expect(machine.boot()).toBe('x=1');
    },
  ],
  [
    'changes no boot until it is armed, or once it is disarmed',
    (machine) => {
      machine.run('prepare', 'a', '600', 'x=1');
      expect(machine.boot()).toBe('');
      machine.run('arm', 'a');
      expect(machine.run('state', 'a')).toBe('armed');
      machine.run('disarm');
      expect(machine.boot()).toBe('');
      expect(machine.run('state', 'a')).toBe('none');
    },
  ],
  [
    'reports a trial that GRUB could not erase',
    (machine) => {
      machine.run('prepare', 'a', '600', 'x=1');
      machine.run('arm', 'a');
      expect(machine.boot({ canSave: false })).toBe('');
      expect(machine.run('state', 'a')).toBe('not-tried');
    },
  ],
  [
    'does not keep a trial after its deadline',
    (machine) => {
      machine.begin('a', 'x=1');
      machine.write({ 'proc/uptime': '600.01 1.00\n' });
      expect(machine.try('keep', 'a').stderr).toBe('The boot was not confirmed within 600 s.');
      expect(machine.boot()).toBe('');
    },
  ],
  [
    'does not arm after a kernel upgrade',
    (machine) => {
      machine.run('prepare', 'a', '600', 'x=1');
      machine.upgradeKernel();
      expect(machine.host.run('sh', '-c', `sh "$0" arm a 2>&1; echo $?`, `${machine.root}/boot.sh`).stdout).toMatch(
        /next boot.*\n3\n$/,
      );
      expect(machine.boot()).toBe('');
    },
  ],
  [
    'leaves every file as it was found',
    (machine) => {
      const found = machine.files();
      machine.keep('a', 'x=1');
      machine.run('tidy');
      expect(machine.boot()).toBe('x=1');
      machine.keep('b');
      machine.run('tidy');
      expect(machine.files()).toEqual(found);
    },
  ],
  [
    'replaces the arguments that `render` gave, and puts them back',
    (machine) => {
      machine.render('hugepagesz=2M hugepages=8');
      const found = machine.files();
      const words = ['hugepagesz=2M', 'hugepages=8'];
      expect(machine.facts()).toMatchObject({ base: IMAGE_ARGUMENTS, kept: words, found: words });
      machine.begin('a', 'x=1');
      expect(machine.boot()).toBe(words.join(' '));
      machine.keep('b', 'hugepagesz=2M', 'hugepages=16');
      expect(machine.boot()).toBe('hugepagesz=2M hugepages=16');
      expect(machine.facts().found).toEqual(words);
      machine.run('remove');
      expect(machine.files()).toEqual(found);
    },
  ],
];

describe('boot.sh', () => {
  const rows = LOADERS.flatMap((loader) => SCENARIOS.map(([name, scenario]) => ({ loader, name, scenario })));
  it.each(sweepRows(rows))('$loader: $name', ({ loader, scenario }) => scenario(new Machine(loader)));

  it('has dracut reboot, where the image tells it to power off', () => {
    const machine = new Machine('bls');
    machine.write({ [ENTRY]: blsEntry(RELEASE, `${IMAGE} rd.emergency=poweroff rd.shell=0`) });
    machine.boot();
    expect(machine.begin('a', 'x=1')).toMatch(/^rd.emergency=poweroff .* rd.emergency=reboot$/);
    machine.run('keep', 'a');
    expect(machine.facts().refusal).toBeUndefined();
  });

  it('fails, and does not say "none", while /boot is not mounted', () => {
    const machine = new Machine();
    machine.begin('a', 'x=1');
    rmSync(`${machine.root}/boot`, { recursive: true });
    for (const words of [['state', 'a'], ['keep', 'a'], ['disarm'], ['remove']]) {
      expect(machine.try(...words)).toMatchObject({
        ok: false,
        stdout: '',
        stderr: expect.stringContaining('mounted'),
      });
    }
  });

  it('puts back a hook that has gone, so that a kernel upgrade keeps the arguments', () => {
    const machine = new Machine();
    machine.run('prepare', 'a', '600', 'x=1');
    rmSync(`${machine.root}/etc/default/grub.d/zzz-nodetailor-boot.cfg`);
    machine.keep('b', 'x=2');
    machine.upgradeKernel();
    expect(machine.boot()).toBe('x=2');
  });

  it('runs update-grub once, and stops only its own watchdogs', () => {
    const machine = new Machine();
    machine.write({ 'boot/mkconfig-runs': '', 'dev/watchdog0': '', 'dev/watchdog1': '' });
    machine.write({ 'sys/class/watchdog/watchdog0/timeout': '30\n', 'sys/class/watchdog/watchdog1/timeout': '660\n' });
    machine.begin('a', 'x=1');
    machine.run('disarm');
    expect(machine.read('dev/watchdog1')).toBe('');
    expect(existsSync(`${machine.root}/etc/systemd/system/nodetailor-boot-deadline.service`)).toBe(true);
    machine.boot();
    machine.keep('b', 'x=2');
    expect([machine.read('dev/watchdog0'), machine.read('dev/watchdog1')]).toEqual(['', 'V']);
    expect(machine.read('boot/mkconfig-runs')).toBe('run\n');
  });
});

const mounted = (line: string): Record<string, string> => ({
  'proc/1/mountinfo': `1 0 254:1 / / rw - ext4 /dev/vda1 rw\n2 1 253:0 / /boot ${line} rw\n`,
});
const edited = (from: string | RegExp, to: string) => (machine: Machine) =>
  machine.write({ 'boot/grub/grub.cfg': machine.read('boot/grub/grub.cfg').replace(from, to) });

type Fault = Record<string, string> | ((machine: Machine) => void);

function machineWith(fault: Fault): Machine {
  const machine = new Machine();
  if (typeof fault === 'function') fault(machine);
  else machine.write(fault);
  return machine;
}

describe('a machine that cannot try a boot', () => {
  const REFUSED: [says: string, fault: Fault][] = [
    ['on btrfs', mounted('rw shared:1 - btrfs /dev/vda2')],
    ['on zfs', mounted('rw - zfs bpool/BOOT')],
    ['on LVM, RAID', mounted('rw - ext4 /dev/mapper/vg-boot')],
    ['on LVM, RAID', mounted('rw - xfs /dev/md0')],
    ['on LVM, RAID', { ...mounted('rw - ext4 /dev/root'), 'sys/dev/block/253:0/dm/name': 'root' }],
    ['/boot is mounted read-only', mounted('ro - ext4 /dev/vda2')],
    ['is a container (docker)', { 'run/systemd/container': 'docker\n' }],
    ['OSTree', { 'run/ostree-booted': '' }],
    ['has no BOOT_IMAGE', { 'proc/cmdline': `${IMAGE}\n` }],
    ['kexec', { 'etc/default/kexec': 'LOAD_KEXEC=true\n' }],
    ['a TPM', { 'etc/crypttab': 'root /dev/vda3 none tpm2-device=auto\n' }],
    ['missing or damaged', { 'boot/grub/grubenv': '' }],
    ['grub-reboot', { 'boot/grub/grubenv': grubenvWith({ next_entry: '1' }) }],
    ['signatures', { 'boot/grub/grub.cfg.sig': '' }],
    ['CONFIG_WATCHDOG_SYSFS', { [`boot/config-${RELEASE}`]: '# CONFIG_WATCHDOG_SYSFS is not set\n' }],
    ['no softdog', (machine) => rmSync(`${machine.root}/lib/modules/softdog.ko`)],
    ['no grub.cfg', (machine) => rmSync(`${machine.root}/boot/grub/grub.cfg`)],
    ['does not load grubenv', edited('load_env', '')],
    ['wait for a key', edited('timeout=0', 'timeout=-1')],
    ['GRUB_FORCE_PARTUUID', edited('recordfail', 'initrdfail')],
    ['boots without an initramfs', edited(/\tinitrd.*\n/, '')],
    ['would go to init', edited('quiet', 'quiet -- single')],
    ['exactly one Linux kernel', edited('\tlinux', '\tmultiboot')],
    ['would next boot vmlinuz-6.2.0-1', (machine) => machine.upgradeKernel()],
    ['differ from this one in nosmt', edited('quiet', 'quiet nosmt')],
    ['differ from this one in quiet', edited('quiet', '')],
  ];
  it.each(sweepRows(REFUSED))('is refused before any write: %s', (says, fault) => {
    const machine = machineWith(fault);
    const found = machine.files();
    expect(machine.facts().refusal).toContain(says);
    expect(machine.try('prepare', 'a', '600', 'x=1')).toMatchObject({
      ok: false,
      stderr: expect.stringContaining(says),
    });
    expect(machine.files()).toEqual(found);
  });

  const FAILING: [says: string, words: string[], fault: Fault][] = [
    ['in other ways too', [], { 'etc/default/grub.d/a.cfg': 'GRUB_CMDLINE_LINUX=nosmt\n' }],
    ['leaves our variable out', [], { 'etc/default/grub.d/zzzz.cfg': 'GRUB_CMDLINE_LINUX_DEFAULT=quiet\n' }],
    [
      'update-grub fails: no space',
      [],
      { 'bin/grub-mkconfig': '#!/bin/sh\necho x >"$2"; echo no space >&2; exit 1\n' },
    ],
    ['do not fit', [`x=${'1'.repeat(1000)}`], {}],
    ['cannot be passed through GRUB', ["x=';reboot"], {}],
  ];
  it.each(sweepRows(FAILING))('keeps its files if preparing fails: %s', (says, words, fault) => {
    const machine = machineWith(fault);
    const found = machine.files();
    expect(machine.try('prepare', 'a', '600', ...words)).toMatchObject({
      ok: false,
      stderr: expect.stringContaining(says),
    });
    expect(machine.files()).toEqual(found);
  });

  it('is told from the facts, with the room that grubenv has', () => {
    const machine = new Machine();
    const boot = machine.facts();
    const facts = { platform: { storage: [], hasSwap: false, failedTuning: [], boot } };
    const longest = 'x'.repeat(boot.room ?? 0);
    expect(rebootRefusal(facts, [longest])).toBeUndefined();
    expect(rebootRefusal(facts, [`${longest}x`])).toContain(`has room for ${boot.room}`);
    machine.run('prepare', 'a'.repeat(40), '600', longest);
  });
});

describe("GRUB's default entry", () => {
  const entry = (name: string): string =>
    `menuentry 'Title ${name}' --class os $option 'id-${name}' {\nlinux /vmlinuz-${RELEASE} ${name}\ninitrd /i\n}\n`;
  const menu = `${entry('a')}submenu 'More' $option 'id-more' {\n${entry('b')}${entry('c')}}\n${entry('d')}`;
  const CHOICES = [
    ['1>1', 'c'],
    ['0', 'a'],
    ['2', 'd'],
    ['Title d', 'd'],
    ['More>Title b', 'b'],
    ['id-more>id-c', 'c'],
    ['gone', 'a'],
    ['', 'a'],
  ];
  it.each(sweepRows(CHOICES))('for a saved_entry of "%s" is %s', (choice, name) => {
    const machine = machineWith({
      'boot/grub/grub.cfg': `load_env\n  set default="\${next_entry}"\n  set default="\${saved_entry}"\n${menu}`,
      'boot/grub/grubenv': grubenvWith({ saved_entry: choice }),
    });
    expect(machine.facts().base).toEqual([name]);
  });
});
