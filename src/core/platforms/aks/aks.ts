// AKS's two JSON files, those of --kubelet-config and --linux-os-config.
import { scanJson } from '../../formats/json-syntax.ts';
import { within, type Located } from '../../formats/located.ts';
import { positionFinder, type Source } from '../../formats/source.ts';
import { parsePercentage } from '../../kubelet/reservations.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { asObject, getAt, isObject } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { closest, show } from '../../values/wording.ts';
import { DEFAULTS, KUBELET, LEAST_THRESHOLDS, LINUX, PORT_RANGE, SYSCTLS } from './aks-tables.ts';
import { readClosedList, unlessPlatformProvides, withProvided } from '../managed-kubelet.ts';
import { assemble, namesOf, readFields, type FieldTable, type Placed } from '../pool-fields.ts';
import { platformConfig, type Pool, type Unconverted } from '../pool.ts';
import type { Input } from '../reader.ts';

const KUBELET_FILE = 'AKS kubelet configuration';

export const AKS_BASE = platformConfig('AKS', DEFAULTS);

export function readAksKubeletConfig(written: Located, diagnostics: Diagnostic[], source: Source): Input[] {
  if (!isReadable(source, diagnostics)) return [];
  const document = respelt(written, KUBELET, diagnostics);
  return [
    { kind: 'pool', pool: aksKubeletPool(document, diagnostics) },
    { kind: 'related', key: KUBELET_FILE, document },
  ];
}

export function aksKubeletPool(document: Located, diagnostics: Diagnostic[]): Pool {
  const config = assemble(document, readClosedList(document, KUBELET, 'AKS', diagnostics));
  diagnostics.push(...checkThresholds(within(document, ['hardEvictionThreshold'])));
  return {
    format: KUBELET_FILE,
    at: document.at([]),
    layers: [AKS_BASE, ...withProvided('AKS', config)],
    names: namesOf(KUBELET),
    unconverted: leftOut(document, (name) => !Object.hasOwn(KUBELET, name)),
    adjust: unlessPlatformProvides,
  };
}

export function readAksOsConfig(written: Located, diagnostics: Diagnostic[], source: Source): Input[] {
  if (!isReadable(source, diagnostics)) return [];
  const document = respelt(written, LINUX, diagnostics);
  const pool = aksOsPool(document, diagnostics);
  const relate: Pool['relate'] = (find, found) => {
    found.push(...checkSwap(within(document, ['swapFileSizeMB']), find(KUBELET_FILE)));
    return [pool];
  };
  return [{ kind: 'pool', pool: { ...pool, relate } }];
}

export function aksOsPool(document: Located, diagnostics: Diagnostic[]): Pool {
  const kernel = readFields(document, LINUX, { platform: 'AKS', unknown: 'growing' }, diagnostics);
  return {
    format: 'AKS Linux OS configuration',
    at: document.at([]),
    layers: [],
    spec: assemble(document, [...sysctlsOf(within(document, ['sysctls']), diagnostics), ...kernel]),
    unconverted: leftOut(document, (name) => name !== 'sysctls' && name !== 'transparentHugePageEnabled'),
    // AKS's own limits allow a port range that overlaps the NodePorts, and this file cannot reserve those.
    adjust: (found) => (found.code === 'harmful-sysctl' && /LocalPortRange$/i.test(found.path) ? undefined : found),
  };
}

/** YAML forgives what JSON does not. Where JSON fails, the az command tries the text as a Python literal. */
function isReadable(source: Source, diagnostics: Diagnostic[]): boolean {
  const { fault, comment, trailingComma } = scanJson(source.text);
  const offset = comment ?? trailingComma ?? fault?.offset;
  if (offset === undefined) return true;
  let reason = fault?.reason;
  if (offset === trailingComma) reason = 'no item follows this comma';
  if (offset === comment) reason = 'this is a comment';
  const bare = source.text.replace(/"[^"\n]*"|'[^'\n]*'|#.*/g, '');
  const isPython = /^\s*\{/.test(bare) && !/[a-z/]/i.test(bare.replace(/True|False|None/g, ''));
  const fix = 'Write plain JSON: double quotes, no comments, and no comma after the last item.';
  const found = diagnose('syntax', positionFinder(source)(offset, ''), `Not valid JSON: ${reason}.`, fix);
  diagnostics.push(isPython ? asWarning(found) : found);
  return isPython;
}

/** The az command matches names in any letter case, and in snake case too. */
function respelt(map: Located, table: FieldTable, diagnostics: Diagnostic[]): Located {
  if (!isObject(map.value)) return map;
  const simplify = (name: string): string => name.toLowerCase().replaceAll('_', '');
  const known = new Map(Object.keys(table).map((name) => [simplify(name), name]));
  const parts = Object.keys(map.value).map((name): Placed => {
    const meant = known.get(simplify(name)) ?? name;
    if (meant !== name) {
      const message = `AKS spells this ${meant}. The az command takes ${name} for it, but other tools may not.`;
      diagnostics.push(asWarning(diagnose('unknown-field', map.at([name], 'key'), message, `Write ${meant}.`)));
    }
    return [[meant], within(map, [name])];
  });
  return assemble(map, parts);
}

function leftOut(map: Located, isLeftOut: (name: string) => boolean): Unconverted[] {
  return Object.entries(asObject(map.value))
    .filter(([name, setting]) => setting !== null && isLeftOut(name))
    .map(([name]) => ({ name, at: map.at([name], 'key'), message: `A profile has no place for ${name} of AKS.` }));
}

function sysctlsOf(written: Located, diagnostics: Diagnostic[]): Placed[] {
  const map = respelt(written, SYSCTLS, diagnostics);
  if (!isObject(map.value)) return [];
  for (const name of Object.keys(map.value).filter((each) => !Object.hasOwn(SYSCTLS, each))) {
    const meant = closest(name.replaceAll('.', ''), Object.keys(SYSCTLS));
    const fix = meant === undefined ? 'Remove it, and set it from a DaemonSet.' : `Did you mean ${meant}?`;
    diagnostics.push(
      diagnose('unknown-field', map.at([name], 'key'), `AKS has no sysctl ${name}, and ignores it.`, fix),
    );
  }
  diagnostics.push(...checkPortRange(within(map, ['netIpv4IpLocalPortRange'])));
  return readFields(map, SYSCTLS, { platform: 'AKS', unknown: 'open' }, diagnostics);
}

function checkThresholds(thresholds: Located): Diagnostic[] {
  return Object.entries(LEAST_THRESHOLDS).flatMap(([name, { percent, size }]) => {
    const field = within(thresholds, [name]);
    const { value } = field;
    if (typeof value !== 'string') return [];
    const [parse, least] = value.endsWith('%') ? [parsePercentage, `${percent}%`] : [parseQuantity, size];
    // The kubelet's own rules report what is neither a size nor a percentage.
    const amount = parse(value);
    if (least === undefined || amount === undefined || amount >= parse(least)!) return [];
    const at = field.at([]);
    const message = `${at.path} is ${show(value)}, but AKS needs at least ${least}.`;
    return [diagnose('invalid-value', at, message, `Write ${least} or more.`)];
  });
}

function checkPortRange(range: Located): Diagnostic[] {
  const { value } = range;
  // The rules for every sysctl report any other form.
  const ports = typeof value === 'string' ? /^(\d+)\s+(\d+)$/.exec(value) : null;
  const { first, last } = PORT_RANGE;
  const fits = ([min, max]: readonly [number, number], port: number): boolean => port >= min && port <= max;
  if (!ports || (fits(first, Number(ports[1])) && fits(last, Number(ports[2])))) return [];
  const message = `netIpv4IpLocalPortRange is ${show(value)}, which AKS does not allow.`;
  const fix = `Write a first port from ${first.join(' to ')}, and a last from ${last.join(' to ')}.`;
  return [diagnose('invalid-value', range.at([]), message, fix)];
}

/** Only a warning: nothing says that the two files are for one pool. */
function checkSwap(size: Located, kubeletFiles: readonly Located[]): Diagnostic[] {
  if (typeof size.value !== 'number' || size.value <= 0 || kubeletFiles.length === 0) return [];
  if (kubeletFiles.some(({ value }) => getAt(value, ['failSwapOn']) === false)) return [];
  const message = 'AKS refuses swapFileSizeMB unless the kubelet configuration has failSwapOn: false.';
  return [asWarning(diagnose('missing-setting', size.at([]), message, 'Add "failSwapOn": false to that file.'))];
}
