// The well-known mistakes in a profile's sysctls, whether it has them under `sysctls` or in a sysctl.d file.
import type { NodeConfig } from '../../ensure/node-config.ts';
import { KERNEL_DEFAULTS } from '../../kubelet/kernel-defaults.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { compareText, own } from '../../values/json.ts';
import { normaliseSysctl } from '../../values/names.ts';
import { reportAt, type Embedded, type Fault, type Spec } from './embedded.ts';
import { loadsModule } from './modules.ts';
import { formOf, meantSysctl } from './sysctl-names.ts';
import { whyDropped } from './sysctl-table.ts';
import { misfitOf, parseInteger, parseIntegers, parsePortList } from './sysctl-values.ts';
import type { Unit } from './unit-files.ts';

interface Setting {
  name: string;
  value: string;
  /** Its line starts with `-`, so a kernel may lack it. */
  mayFail: boolean;
  isInFile: boolean;
  report: (fault: Fault) => Diagnostic;
}

interface Context {
  ipFamily: string;
  loadsBridgeFilter: () => boolean;
  openNodePorts: () => number[];
  protectsKernelDefaults: boolean;
}

type Rule = (setting: Setting, context: Context) => Fault | undefined;

const SYSCTL_FILES = /^\/etc\/sysctl\.conf$|^(\/etc|\/run|(\/usr(\/local)?)?\/lib)\/sysctl\.d\/[^/]+\.conf$/;
const NODE_PORTS = [30000, 32767] as const;
const RESERVED_PORTS = 'net.ipv4.ip_local_reserved_ports';

export function checkSysctls(
  spec: Spec,
  files: readonly Embedded[],
  units: readonly Unit[],
  config: NodeConfig,
): Diagnostic[] {
  const found: Diagnostic[] = [];
  const settings = [...inReadingOrder(files).flatMap((file) => settingsIn(file, found)), ...ownSettings(spec)];
  const winners = new Map(settings.map((setting) => [setting.name, setting]));
  let isLoaded: boolean | undefined;
  let open: number[] | undefined;
  const context: Context = {
    ipFamily: spec.value.bootstrap?.ipFamily ?? 'IPv4',
    loadsBridgeFilter: () =>
      (isLoaded ??= loadsModule('br_netfilter', config, [...files, ...units.flatMap(({ texts }) => texts)])),
    openNodePorts: () =>
      (open ??= openNodePorts(settings.findLast(({ name }) => name === RESERVED_PORTS)?.value ?? '')),
    protectsKernelDefaults: config.kubelet.config.value.protectKernelDefaults === true,
  };
  for (const setting of settings) {
    // A hardening file is often followed by one that takes back what Kubernetes needs.
    const rules = winners.get(setting.name) === setting ? [...FORM_RULES, ...EFFECT_RULES] : FORM_RULES;
    for (const rule of rules) {
      const fault = rule(setting, context);
      if (fault) found.push(setting.report(fault));
    }
  }
  return found;
}

/** By name, whatever the folder. /etc/sysctl.conf is read through a link of this name, and our own file comes last. */
function inReadingOrder(files: readonly Embedded[]): Embedded[] {
  const nameOf = ({ path }: Embedded): string =>
    path === '/etc/sysctl.conf' ? '/99-sysctl.conf' : path.slice(path.lastIndexOf('/'));
  return files.toSorted((a, b) => compareText(nameOf(a), nameOf(b)));
}

function ownSettings(spec: Spec): Setting[] {
  return Object.entries(spec.value.sysctls ?? {}).map(([name, value]) => ({
    name: normaliseSysctl(name),
    value,
    mayFail: false,
    isInFile: false,
    report: (fault) => reportAt(spec.at(['sysctls', name], fault.code === 'unknown-sysctl' ? 'key' : undefined), fault),
  }));
}

function settingsIn(file: Embedded, found: Diagnostic[]): Setting[] {
  if (!SYSCTL_FILES.test(file.path)) return [];
  const settings: Setting[] = [];
  if (file.hasByteOrderMark) {
    const message = 'The byte-order mark would be read as part of the first line.';
    found.push(file.reportLine({ code: 'invalid-file', message, fix: 'Remove it.', warnOnly: true }, 1));
  }
  for (const { text, line } of file.settings()) {
    const report = (fault: Fault): Diagnostic => file.reportLine(fault, line);
    const [, dash, name, rest] = /^(-?)([^\s=]+)(?:\s*=(.*))?$/.exec(text) ?? [];
    if (name !== undefined && rest !== undefined) {
      // The kernel reads the numbers that it needs and no further, so a comment may follow them.
      const value = (/^\s*[-\d]/.test(rest) ? rest.replace(/\s[#;].*/, '') : rest).trim();
      settings.push({ name: normaliseSysctl(name), value, mayFail: dash === '-', isInFile: true, report });
    } else if (dash !== '-') {
      // A lone "-name" takes a key out of a pattern.
      found.push(report({ code: 'invalid-file', message: 'This line sets no sysctl.', fix: 'Write name = value.' }));
    }
  }
  return settings;
}

function wrongName({ name, mayFail }: Setting): Fault | undefined {
  if (mayFail || formOf(name) !== undefined || /[*?[]/.test(name)) return undefined;
  const dropped = whyDropped(name);
  if (dropped) return { code: 'unknown-sysctl', ...dropped };
  const meant = meantSysctl(name);
  if (meant === undefined) return undefined;
  return { code: 'unknown-sysctl', message: `${name} is not a well-known sysctl.`, fix: `Did you mean ${meant}?` };
}

function wrongValue({ name, value, mayFail }: Setting): Fault | undefined {
  const misfit = misfitOf(formOf(name) ?? 'text', value);
  if (!misfit) return undefined;
  const message = `${name} takes ${misfit.wanted}.`;
  return { code: 'invalid-value', message, fix: 'Correct the value.', warnOnly: mayFail || misfit.isAccepted === true };
}

function forwardingOff({ name, value }: Setting, { ipFamily }: Context): Fault | undefined {
  const [, version, device = 'all'] = /^net\.ipv([46])\.(?:ip_forward|conf\.([^.]+)\.forwarding)$/.exec(name) ?? [];
  if (version === undefined || formOf(name) === undefined || device === 'lo' || parseInteger(value) !== 0n) {
    return undefined;
  }
  const family = `IPv${version}`;
  const isCertain = (device === 'all' || device === '*') && ipFamily.includes(family);
  const effect = isCertain
    ? 'which cuts pods off from other nodes and from Services'
    : `which cuts off any pods whose ${family} traffic needs it`;
  const message = `${name} switches ${family} forwarding off, ${effect}.`;
  return { code: 'harmful-sysctl', message, fix: 'Remove it, or write 1.', warnOnly: !isCertain };
}

function noNamespaces({ name, value }: Setting): Fault | undefined {
  if (!/^user\.max_(ipc|mnt|net|pid|uts)_namespaces$/.test(name) || parseInteger(value) !== 0n) return undefined;
  return { code: 'harmful-sysctl', message: `With ${name} at 0 no pod can start.`, fix: 'Remove it.' };
}

function bridgeWithoutModule({ name, mayFail }: Setting, { loadsBridgeFilter }: Context): Fault | undefined {
  if (mayFail || !name.startsWith('net.bridge.') || formOf(name) === undefined || loadsBridgeFilter()) return undefined;
  const message = `${name} exists only once br_netfilter is loaded, and this profile does not load it.`;
  return { code: 'missing-setting', message, fix: 'Add br_netfilter to kernelModules.', warnOnly: true };
}

function bridgeUnfiltered({ name, value }: Setting): Fault | undefined {
  if (name !== 'net.bridge.bridge-nf-call-iptables' || parseInteger(value) !== 0n) return undefined;
  const message = `With ${name} at 0, pods on a bridge cannot reach a Service's pods on their own node.`;
  return {
    code: 'harmful-sysctl',
    message,
    fix: "Write 1, unless the cluster's network uses no bridge.",
    warnOnly: true,
  };
}

/** The ports of the default NodePort range that are not reserved. */
function openNodePorts(reserved: string): number[] {
  const [first, last] = NODE_PORTS;
  const ranges = (parsePortList(reserved) ?? []).map(([from, to]) => [Number(from), Number(to)] as const);
  const open: number[] = [];
  let next: number = first;
  for (const [from, to] of [...ranges.sort(([a], [b]) => a - b), [Infinity, Infinity] as const]) {
    for (; next < from && next <= last; next++) open.push(next);
    next = Math.max(next, to + 1);
  }
  return open;
}

function coversNodePorts({ name, value }: Setting, context: Context): Fault | undefined {
  if (name !== 'net.ipv4.ip_local_port_range' || misfitOf('portRange', value)) return undefined;
  const [low = 0, high = 0] = parseIntegers(value)?.map(Number) ?? [];
  if (!context.openNodePorts().some((port) => port >= low && port <= high)) return undefined;
  const range = NODE_PORTS.join('-');
  const message = `${name} lets outgoing connections take ports in ${range}, the default NodePort range.`;
  const fix = `Start it at 32768, or set ${RESERVED_PORTS} to "${range}".`;
  return { code: 'harmful-sysctl', message, fix, warnOnly: true };
}

/** The ensurers report those under `sysctls`. With protectKernelDefaults, our own file wins over this one. */
function resetByKubelet({ name, value, isInFile }: Setting, { protectsKernelDefaults }: Context): Fault | undefined {
  const needed = own(KERNEL_DEFAULTS, name);
  if (!isInFile || needed === undefined || parseInteger(value) === BigInt(needed)) return undefined;
  const message = protectsKernelDefaults
    ? `With protectKernelDefaults, ${name} must be ${needed}.`
    : `The kubelet sets ${name} to ${needed} at every start, or exits if it has protectKernelDefaults.`;
  return { code: 'kernel-defaults', message, fix: 'Remove this line.', warnOnly: true };
}

const FORM_RULES: readonly Rule[] = [wrongName, wrongValue];
const EFFECT_RULES: readonly Rule[] = [
  forwardingOff,
  noNamespaces,
  bridgeWithoutModule,
  bridgeUnfiltered,
  coversNodePorts,
  resetByKubelet,
];
