// A fake host that shuts down and boots, through the real scripts and a fake GRUB.
import { rmSync } from 'node:fs';
import { bootFakeGrub, installFakeGrub, writeUnder } from '../fake-boot.ts';
import { FakeHost } from './index.ts';

const BOOT_LINK = 'etc/systemd/system/multi-user.target.wants/nodetailor-restore.service';
const SHUTDOWN_UNIT = 'fake/units/nodetailor-reboot.service.active';

export function bootableHost(files: Record<string, string> = {}): FakeHost {
  const fake = FakeHost.create({ 'etc/theirs.conf': 'old', ...files });
  installFakeGrub(fake.root);
  return fake;
}

export function wantsReboot(fake: FakeHost): boolean {
  return fake.read('fake/reboot') !== undefined;
}

export async function shutDown(fake: FakeHost, env: NodeJS.ProcessEnv = {}): Promise<void> {
  writeUnder(fake.root, { 'fake/system': 'stopping\n' });
  await fake.shell('systemctl stop nodetailor-change.service; systemctl stop kubelet.service');
  if (fake.read(SHUTDOWN_UNIT) !== undefined) await fake.shell('restore shutdown', env);
}

/** As far as the kernel. Without a `shutDown` before it, this is a loss of power. */
export function startKernel(fake: FakeHost, options: { canSave?: boolean } = {}): string[] {
  for (const path of ['run', 'fake/system', 'fake/reboot', SHUTDOWN_UNIT]) {
    rmSync(`${fake.root}/${path}`, { recursive: true, force: true });
  }
  writeUnder(fake.root, { 'run/systemd/system/.keep': '', 'fake/pid': '0\n' });
  return bootFakeGrub(fake.root, options);
}

/** A boot that asks for another starts no kubelet. */
export async function startServices(fake: FakeHost, env: NodeJS.ProcessEnv = {}): Promise<void> {
  if (fake.read(BOOT_LINK)) await fake.shell('restore boot', { NODETAILOR_PAUSE: '0.05', ...env });
  if (!wantsReboot(fake)) fake.startKubelet();
}

/** Boots until the host asks for no further reboot, and returns how many boots that took. */
export async function boot(fake: FakeHost): Promise<number> {
  for (let boots = 1; boots < 5; boots++) {
    startKernel(fake);
    await startServices(fake);
    if (!wantsReboot(fake)) return boots;
    await shutDown(fake);
  }
  throw new Error('the host reboots in a loop');
}

export async function rebootHost(fake: FakeHost): Promise<number> {
  await shutDown(fake);
  return boot(fake);
}

export function hasArgument(fake: FakeHost, word: string): boolean {
  return fake.read('proc/cmdline')!.split(/\s+/).includes(word);
}

/** The files and enabled units. A boot loader's hooks change no boot, and a stray boot unit finds nothing to do. */
export function contentOf(fake: FakeHost): Record<string, string> {
  const isMachinery = /^proc|^etc\/(default\/)?grub\.d|nodetailor-(restore|reboot|boot-deadline)\.service|\.wants$/;
  return Object.fromEntries(Object.entries(fake.snapshot()).filter(([path]) => !isMachinery.test(path)));
}
