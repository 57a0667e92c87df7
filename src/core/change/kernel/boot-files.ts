// Files that act only at the next boot: what the node can tell of them now, and which of them it cannot try.
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import type { JsonObject } from '../../values/json.ts';
import type { UnitEdit } from '../edits.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { runtimeUnitsOf } from '../units/runtime-units.ts';
import { textOf } from '../files/shared-files.ts';
import { isOneUnit, unitFileAt } from '../units/unit-paths.ts';

const FSTAB = '/etc/fstab';
const MODULE_LIST = /^\/etc\/modules$|\/modules-load\.d\/[^/]+\.conf$/;
const MODULE_OPTIONS = /\/modprobe\.d\/[^/]+\.conf$/;
/** A node that has one of these loaded has its containers or their network on it. */
const POD_MODULES =
  /^(overlay|bridge|br_netfilter|veth|vxlan|geneve|ipip|wireguard|ip_vs\w*|ip_set\w*|ip6?_tables|ip6?table_\w+|nf_\w+|nft_\w+|x_tables|xt_\w+)$/;
const UNTRIED = [
  /^\/etc\/(fstab|crypttab|rc\.local|nftables\.conf|selinux\/config|default\/grub|kernel\/cmdline)$/,
  /^\/etc\/(default\/grub\.d|netplan|network|NetworkManager|iptables|sysconfig\/network-scripts|cloud)\//,
  /^\/boot\//,
  /\/(udev\/rules\.d|tmpfiles\.d|modprobe\.d|systemd\/network|systemd\/system-generators)\/[^/]+$/,
];
const DEVICE_FOLDERS: Readonly<Record<string, string>> = {
  UUID: 'by-uuid',
  LABEL: 'by-label',
  PARTUUID: 'by-partuuid',
  PARTLABEL: 'by-partlabel',
};
/** A boot that does not mount these has lost the system, the kubelet's state or the runtime's. */
const NODE_MOUNTS = /^\/(usr|var(\/lib(\/(kubelet|containerd|containers|docker|etcd))?)?)\/?$/;

interface Mount {
  source: string;
  target: string;
  type: string;
  options: string[];
}

export function checkBootFiles(written: readonly WantedFile[], kubelet: JsonObject, host: HostFacts): Diagnostic[] {
  return written.flatMap((file) => [
    ...(file.path === FSTAB && host.canonical ? checkFstab(file, kubelet, host) : []),
    ...(MODULE_OPTIONS.test(file.path) ? blockedModules(file, host) : []),
    ...(UNTRIED.some((pattern) => pattern.test(file.path)) ? [untried(file)] : []),
  ]);
}

/** The modules that these files newly ask the next boot to load. */
export function modulesAtBoot(written: readonly WantedFile[], host: HostFacts): string[] {
  return written
    .filter(({ path }) => MODULE_LIST.test(path))
    .flatMap(({ path, content }) => newLines(content, textOf(host.entry(path))))
    .flatMap(([name]) => (name === undefined || host.isModuleLoaded(name) ? [] : [name]));
}

/** A file restarts only the kubelet or the runtime. */
export function unitsNotRestarted(written: WantedFile[], edits: readonly UnitEdit[], host: HostFacts): Diagnostic[] {
  const restarted = [KUBELET_UNIT, ...runtimeUnitsOf(host), ...edits.map(({ name }) => name)];
  return written.flatMap(({ path, origin }) => {
    const { name = '' } = unitFileAt(path) ?? {};
    if (!isOneUnit(name) || restarted.includes(name) || !host.unit(name).active) return [];
    const message = `Not tried: ${path}, which takes effect when ${name} next starts.`;
    return [diagnose('needs-attention', origin, message, 'Put it under spec.units to have that unit restarted.')];
  });
}

function untried({ path, origin }: WantedFile): Diagnostic {
  const message = `Not tried: ${path}, which takes effect at the node's next boot.`;
  return diagnose('needs-attention', origin, message, 'Reboot one node to be sure.');
}

function wordsByLine(text: string): string[][] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines.filter((line) => line !== '' && !/^[#;]/.test(line)).map((line) => line.split(/\s+/));
}

function newLines(text: string, old: string): string[][] {
  const known = new Set(wordsByLine(old).map((words) => words.join(' ')));
  return wordsByLine(text).filter((words) => !known.has(words.join(' ')));
}

function blockedModules({ path, content, origin }: WantedFile, host: HostFacts): Diagnostic[] {
  return newLines(content, textOf(host.entry(path))).flatMap(([verb, name = '', program = '']) => {
    const isBlocked = verb === 'blacklist' || (verb === 'install' && /(^|\/)(true|false)$/.test(program));
    if (!isBlocked || !POD_MODULES.test(name.replaceAll('-', '_')) || !host.isModuleLoaded(name)) return [];
    const message = `${path} keeps the module ${name} from loading at the next boot, but this node's pods run with it.`;
    return [diagnose('invalid-file', origin, message, 'Remove that line.')];
  });
}

function mountOf([source = '', target = '', type = '', options = '']: string[]): Mount {
  return { source, target, type, options: options.split(',') };
}

function checkFstab({ content, origin }: WantedFile, kubelet: JsonObject, host: HostFacts): Diagnostic[] {
  const refuse = (problem: string, fix: string): Diagnostic =>
    diagnose('not-on-this-node', origin, `${FSTAB} ${problem}.`, fix);
  const old = textOf(host.entry(FSTAB));
  const added = newLines(content, old).map(mountOf);
  const diagnostics: Diagnostic[] = [];
  for (const { source, target, type, options } of added.filter((each) => !each.options.includes('noauto'))) {
    const device = deviceOf(source);
    if (type === 'swap' && kubelet.failSwapOn !== false) {
      const fix = 'Remove that line, or set failSwapOn: false.';
      diagnostics.push(refuse(`switches on the swap ${source} at the next boot, and the kubelet would then exit`, fix));
    } else if (device !== undefined && !options.includes('nofail') && !host.entry(device)) {
      const problem = `mounts ${source} on ${target}, but this node has no ${device}, so its next boot would stop`;
      diagnostics.push(refuse(problem, 'Correct the line, or add the option nofail.'));
    }
  }
  const kept = new Set(wordsByLine(content).map((words) => mountOf(words).target));
  for (const { target } of wordsByLine(old).map(mountOf)) {
    if (!NODE_MOUNTS.test(target) || kept.has(target)) continue;
    diagnostics.push(refuse(`would no longer mount ${target}, which this node needs`, 'Use a .mount unit instead.'));
  }
  return diagnostics;
}

/** The path that has to exist. There is none for a network or a virtual file system. */
function deviceOf(source: string): string | undefined {
  const [, tag = '', value] = /^([A-Z]+)="?([\w.:+-]+)"?$/.exec(source) ?? [];
  if (DEVICE_FOLDERS[tag]) return `/dev/disk/${DEVICE_FOLDERS[tag]}/${value}`;
  return /^\/[^/]/.test(source) && source !== '/dev/root' ? source.replaceAll('\\040', ' ') : undefined;
}
