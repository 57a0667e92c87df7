// Reads what kind of machine a host is: its mounts, whether it is a container, and whether its tuning took.
import { readdirSync } from 'node:fs';
import type { PlatformFacts, Storage } from '../core/change/facts.ts';
import { readMounts, storageIn, withoutRepeats } from '../core/change/files/storage.ts';
import { PLAIN_LINUX } from '../core/values/target-traits.ts';
import { readBootLoader } from './boot-loader.ts';
import type { Host } from './host.ts';
import { readPoolsAndCpus } from './huge-pages.ts';

/** They come and go with pods and logins, and no profile writes there. */
const PASSING_MOUNT =
  /^\/(dev|sys|run|var\/lib\/docker|var\/lib\/containers|snap)\/|\/(pods|plugins|containerd)\/|^\/proc\/(?!sys($|\/))/;
const LINK_DEPTH = 3;
const TUNING_UNIT =
  /^(hugepages-allocation-.*|set-cpus-offline|tune-kernel|update-rps@.*|clear-irqbalance-banned-cpus|set-net-queues|cpuset-configure|verify-boot-tuning)\.service$/;

export function readPlatform(host: Host): PlatformFacts {
  return {
    storage: readStorage(host),
    container: host.read('/run/systemd/container')?.trim(),
    hasSwap: (host.read('/proc/swaps') ?? '').trim().includes('\n'),
    failedTuning: failedTuning(host),
    ...(isRealTime(host) && { isRealTime: true }),
    boot: readBootLoader(host),
    ...readPoolsAndCpus(host),
  };
}

/** From systemd's own table, since a pod may have the host mounted read-only. */
function readStorage(host: Host): Storage[] {
  const exists = (path: string): boolean => host.stat(path) !== undefined;
  const mounts = readMounts(host.read('/proc/1/mountinfo') ?? '', (path) => !PASSING_MOUNT.test(path), exists).map(
    // A rename cannot replace a file that is itself a mount.
    (mount) => (!mount.path.startsWith('/proc/') && isFile(host, mount.path) ? { ...mount, isReadOnly: true } : mount),
  );
  // A read-only image leads to its writable places by links, as from /opt to /var/opt. `plan` cannot follow them.
  const links = linksUnder(host, '', mounts, LINK_DEPTH).map((path) => {
    return { ...storageIn(mounts, host.canonical(`${path}/.`)), path };
  });
  return withoutRepeats([...mounts, ...links]);
}

function isFile(host: Host, path: string): boolean {
  try {
    return host.stat(path)?.isFile() ?? false;
  } catch {
    // A mount may be stale, or closed to root.
    return false;
  }
}

/** The links to folders at the top of the tree, and some way into its read-only parts. */
function linksUnder(host: Host, folder: string, mounts: readonly Storage[], depth: number): string[] {
  try {
    return readdirSync(host.locate(folder), { withFileTypes: true }).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      if (entry.isSymbolicLink()) return host.stat(path)?.isDirectory() ? [path] : [];
      const goesOn = entry.isDirectory() && depth > 1 && !/^\/(proc|sys|dev)$/.test(path);
      return goesOn && storageIn(mounts, path).isReadOnly ? linksUnder(host, path, mounts, depth - 1) : [];
    });
  } catch {
    // A probe may not enter every folder. The agent follows the links of each path that it writes.
    return [];
  }
}

/** Only kernels with the real-time patches have that file. Mainline ones say so in their version. */
function isRealTime(host: Host): boolean {
  const version = host.read('/proc/sys/kernel/version') ?? '';
  return host.read('/sys/kernel/realtime')?.trim() === '1' || /\bPREEMPT[_ ]RT\b/.test(version);
}

function failedTuning(host: Host): string[] {
  if (!host.stat(`${PLAIN_LINUX.scriptFolder}/verify-boot-tuning.sh`)) return [];
  const { stdout } = host.run('systemctl', 'list-units', '--failed', '--plain', '--no-legend', '--full');
  return stdout.split(/\s+/).filter((word, index, words) => TUNING_UNIT.test(word) && words.indexOf(word) === index);
}
