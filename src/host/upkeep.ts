// Keeps nodetailor's own files on a host current and private. Each is replaced by one rename, so no trial is needed.
import { chmodSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import {
  COMMAND_PATH,
  HOME,
  KUBELET_DROP_IN,
  LOG_PATH,
  REASON_PATH,
  REBOOT_SCRIPT,
  RESTORE_SCRIPT,
  RUN_CONFIG_FILE,
  WRAPPER_DROP_IN,
} from '../core/ensure/host-layout.ts';
import { BOOT_SCRIPT } from '../core/change/kernel/boot-loader.ts';
import type { Touch } from '../core/change/upkeep.ts';
import { bootScript } from './boot-script.ts';
import type { Host } from './host.ts';
import rebootScript from './scripts/reboot.sh';
import restoreScript from './scripts/restore.sh';
import { setAttributes, writeDurably } from './write-file.ts';

/** These may quote a kubelet's settings, and 0.1.0 let every user read them. */
const RUN_FILES = [COMMAND_PATH, REASON_PATH, RUN_CONFIG_FILE];

/** Needs nothing of the kubelet, so it also works on a node that cannot be read or changed. */
export function makePrivate(host: Host): void {
  if (!host.stat(HOME)) return;
  // systemd warns of a private unit file, so only one that may hold a login becomes one.
  const hasUrl = host.read(WRAPPER_DROP_IN)?.includes('manifest-url');
  for (const path of [HOME, LOG_PATH, ...RUN_FILES, ...(hasUrl ? [WRAPPER_DROP_IN] : [])]) {
    const mode = host.stat(path)?.mode ?? 0;
    if ((mode & 0o077) !== 0) chmodSync(host.locate(path), mode & 0o700);
  }
}

/** A node gets the scripts for a reboot with its first change that needs one. */
export function renewRestoreScript(host: Host, reboots = host.stat(BOOT_SCRIPT) !== undefined): void {
  const scripts = {
    ...(reboots && { [REBOOT_SCRIPT]: rebootScript, [BOOT_SCRIPT]: bootScript }),
    [RESTORE_SCRIPT]: restoreScript,
  };
  for (const [path, content] of Object.entries(scripts)) {
    if (host.read(path) !== content) touch(host, { path, content, mode: 0o700 });
  }
}

/** The script comes first, since it follows the steps of every earlier format. */
export function keepUp(host: Host, touches: readonly Touch[]): void {
  if (host.stat(HOME)) renewRestoreScript(host);
  for (const each of touches) touch(host, each);
  if (touches.some(({ path }) => path === KUBELET_DROP_IN)) host.run('systemctl', 'daemon-reload');
}

function touch(host: Host, { path, content, ...attributes }: Touch): void {
  const place = host.locate(path, false);
  if (content === undefined) return setAttributes(place, attributes);
  const fresh = `${dirname(place)}/.nodetailor-upkeep`;
  try {
    if (path.startsWith(`${HOME}/`)) mkdirSync(dirname(place), { recursive: true, mode: 0o700 });
    writeDurably(fresh, content, attributes);
    renameSync(fresh, place);
  } finally {
    rmSync(fresh, { force: true });
  }
}
