// The sysctls that a profile's files would set at the next boot. The trial sets them for as long as it lasts.
import { KERNEL_DEFAULTS } from '../../kubelet/kernel-defaults.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { compareText, own, type JsonObject } from '../../values/json.ts';
import { normaliseSysctl } from '../../values/names.ts';
import { listOf } from '../../values/wording.ts';
import type { Edits, SysctlEdit } from '../edits.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { sysctlText, textOf, type Reader } from '../files/shared-files.ts';
import { sysctlPath } from '../steps.ts';
import { storageOf } from '../files/storage.ts';

/** Of two files with one name, the one in the later folder counts. */
const FOLDERS = ['/lib', '/usr/lib', '/usr/local/lib', '/run', '/etc'].map((prefix) => `${prefix}/sysctl.d`);
const MAIN_FILE = '/etc/sysctl.conf';
/** systemd reads the main file only through this link. */
const MAIN_LINK = '/etc/sysctl.d/99-sysctl.conf';
/** The kernel does not let these be set back, or setting them takes memory from running pods. */
const CANNOT_BE_TRIED =
  /^kernel\.(modules_disabled|kexec_load_|unprivileged_bpf_disabled|yama\.|sysrq)|^vm\.(nr_.*hugepages|drop_caches|compact_memory|memfd_noexec)|^net\.ipv4\.tcp_fastopen_key/;

type Settings = Map<string, { value: string; mayFail: boolean }>;

export interface BootSysctls {
  tried: SysctlEdit[];
  diagnostics: Diagnostic[];
}

export function bootSysctls(written: WantedFile[], edits: Edits, kubelet: JsonObject, host: HostFacts): BootSysctls {
  const result: BootSysctls = { tried: [], diagnostics: [] };
  const file = written.find(({ path }) => isSysctlFile(path));
  if (!file) return result;
  const warn = (message: string, fix: string): void =>
    void result.diagnostics.push(diagnose('needs-attention', file.origin, message, fix));

  const present = FOLDERS.flatMap((folder) => (host.list?.(folder) ?? []).map((name) => `${folder}/${name}`));
  const before = settingsAtBoot([MAIN_FILE, ...present], (path) => textOf(host.entry(path)), host);
  const paths = [MAIN_FILE, ...present, ...edits.files.map(({ path }) => path)];
  const after = settingsAtBoot(paths, (path) => textAfter(path, edits, host), host);

  const untried: string[] = [];
  for (const [name, { value, mayFail }] of after) {
    if (before.get(name)?.value === value || own(edits.state.sysctls, name)?.written === value) continue;
    const needed = kubelet.protectKernelDefaults === true ? own(KERNEL_DEFAULTS, name) : undefined;
    if (needed !== undefined && needed !== value) {
      const message = `This kubelet has protectKernelDefaults, and exits at the next boot unless ${name} is ${needed}.`;
      result.diagnostics.push(diagnose('kernel-defaults', file.origin, message, 'Remove this sysctl from the file.'));
    }
    const from = /[*?[]/.test(name) ? undefined : host.sysctl(name);
    if (from === value) continue;
    if (from === undefined || value === '' || !canBeTried(name, host)) untried.push(name);
    else result.tried.push({ name, from, to: value, mayFail });
  }
  if (untried.length > 0) {
    warn(`Not tried: ${listOf(untried)}, which the node sets at its next boot.`, 'Reboot one node to be sure.');
  }
  const dropped = [...before.keys()].filter((name) => !after.has(name) && !own(host.state.sysctls, name));
  if (dropped.length > 0) {
    warn(`From the next boot, no file sets ${listOf(dropped)}.`, 'Keep those lines if the node needs them.');
  }
  return result;
}

function isSysctlFile(path: string): boolean {
  return path === MAIN_FILE || (path.endsWith('.conf') && FOLDERS.includes(path.slice(0, path.lastIndexOf('/'))));
}

/** A node that is a container shares all but its network's sysctls with the machine that runs it. */
function canBeTried(name: string, host: HostFacts): boolean {
  if (CANNOT_BE_TRIED.test(name) || !/^[\w.:@/-]+$/.test(name) || name.includes('//')) return false;
  if (storageOf(host, sysctlPath(name)).isReadOnly) return false;
  return host.platform?.container === undefined || /^net\.(ipv4|ipv6|core\.somaxconn$)/.test(name);
}

function textAfter(path: string, { files }: Edits, host: HostFacts): string {
  const edit = files.find((each) => each.path === path);
  if (!edit) return textOf(host.entry(path));
  if (!edit.source) return '';
  return 'content' in edit.source ? edit.source.content : textOf(host.entry(edit.source.copyOf));
}

function settingsAtBoot(paths: readonly string[], read: Reader, host: HostFacts): Settings {
  const byName = new Map<string, string>();
  for (const folder of FOLDERS) {
    for (const path of paths.filter((each) => each.startsWith(`${folder}/`) && isSysctlFile(each))) {
      const isLinkToMain = path === MAIN_LINK && host.entry(path)?.kind === 'link';
      byName.set(path.slice(folder.length), isLinkToMain ? MAIN_FILE : path);
    }
  }
  const settings: Settings = new Map();
  for (const [, path] of [...byName].sort(([a], [b]) => compareText(a, b))) {
    for (const line of read(path).split('\n')) {
      const [, dash, name, value = ''] = /^(-?)([^#;\s=][^\s=]*)\s*=(.*)$/.exec(line.trim()) ?? [];
      if (name !== undefined) settings.set(normaliseSysctl(name), { value: sysctlText(value), mayFail: dash === '-' });
    }
  }
  return settings;
}
