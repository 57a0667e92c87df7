// Asks boot.sh what a host boots with, and whether it can try a boot.
import type { BootFacts } from '../core/change/facts.ts';
import { bootScript } from './boot-script.ts';
import type { Host } from './host.ts';

const GRUB_FOLDERS = ['/boot/grub', '/boot/grub2', '/boot/efi'];

/** Changes nothing, and needs nothing of ours on the host. */
export function readBootLoader(host: Host): BootFacts {
  const container = host.read('/run/systemd/container')?.trim();
  if (container) return refused(`it is a container (${container}), which has no kernel of its own`);
  if (!GRUB_FOLDERS.some((folder) => host.stat(folder))) {
    return refused('it has no grub.cfg under /boot, and only GRUB 2 is supported');
  }
  // For a bare name, the pod's BusyBox would run its own shell and tools.
  const { ok, stdout, stderr } = host.run('/bin/sh', '-c', bootScript, 'boot.sh', 'probe');
  if (!ok) return refused(`its boot loader could not be read: ${stderr}`);
  const answers = new Map([...stdout.matchAll(/^(\w+)=(.*)$/gm)].map(([, name, value]) => [name, value]));
  const words = (name: string): string[] => (answers.get(name) ?? '').split(' ').filter(Boolean);
  const loader = answers.get('loader');
  if (loader !== 'grub' && loader !== 'bls') return refused(answers.get('refusal') ?? 'its boot loader is unknown');
  return {
    loader,
    refusal: answers.get('refusal'),
    base: words('base'),
    kept: words('kept'),
    found: words('found'),
    room: Number(answers.get('room')),
  };
}

function refused(refusal: string): BootFacts {
  return { refusal, base: [], kept: [], found: [] };
}
