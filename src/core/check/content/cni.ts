// A CNI network file: one plugin in a .conf or .json, or a chain of them in a .conflist.
import { TEXT_START } from '../../formats/located.ts';
import { readYaml } from '../../formats/yaml-read.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { parseIp } from '../../values/ip.ts';
import { asObject, getAt, isObject, parseJson, type Json, type JsonObject, type Path } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import type { Embedded } from './embedded.ts';
import { byteOrderMark, jsonFaults } from './syntax.ts';

type Finding = [path: Path, message: string, fix: string, warnOnly?: true];

const VERSIONS = ['0.1.0', '0.2.0', '0.3.0', '0.3.1', '0.4.0', '1.0.0', '1.1.0'];
const REFERENCE_PLUGINS =
  'bandwidth bridge dummy firewall host-device ipvlan loopback macvlan portmap ptp sbr tap tuning vlan vrf';
const NUMBER_KEY = /^(mtu|vlan|vlanId|(in|e)gress(Rate|Burst))$/;
const SWITCH_KEY = /^(isGateway|isDefaultGateway|ipMasq|hairpinMode|promiscMode|forceAddress|snat)$/;
/** With those of the common networks. */
const PLUGINS = `${REFERENCE_PLUGINS}
  antrea aws-cni azure-vnet calico cilium-cni egress-cni flannel ib-sriov istio-cni kube-ovn linkerd-cni multus multus-shim
  ovn-k8s-cni-overlay ovs sriov weave-net vxlan`;
const IPAM_PLUGINS = 'dhcp host-local static azure-cns azure-vnet-ipam calico-ipam whereabouts';

export function* checkCni(file: Embedded, paths: readonly string[]): Iterable<Diagnostic> {
  if (file.text.trim() === '') {
    const message = `${file.path} is empty. If it is the first file in its folder, the node has no pod network.`;
    yield file.report({ code: 'invalid-file', message, fix: 'Write the network, or remove the file.', warnOnly: true });
    return;
  }
  yield* byteOrderMark(file, false);
  yield* jsonFaults(file, 'known');
  const network = parseJson(file.text);
  if (!isObject(network)) return;
  const findings = [...networkFaults(network, file.path, paths)];
  const positions = findings.length > 0 ? readYaml({ file: file.path, text: file.text })[0]?.content : undefined;
  for (const [path, message, fix, warnOnly = false] of findings) {
    yield file.report({ code: 'invalid-file', message, fix, warnOnly }, positions?.at(path) ?? TEXT_START);
  }
}

function* networkFaults(network: JsonObject, path: string, paths: readonly string[]): Iterable<Finding> {
  yield* headerFaults(network);
  const { name, plugins } = network;
  const ownFolder = `${path.slice(0, path.lastIndexOf('/'))}/${typeof name === 'string' ? name : ''}/`;
  if (!path.endsWith('.conflist')) {
    if (plugins === undefined || keyIn(network, 'type')) yield* pluginFaults(network, [], paths);
    else {
      yield [
        ['plugins'],
        'This is a list of plugins, but its name says that it is one plugin.',
        'End its name in .conflist.',
      ];
    }
  } else if (Array.isArray(plugins) && plugins.length > 0) {
    for (const [index, plugin] of plugins.entries()) yield* pluginFaults(plugin, ['plugins', index], paths);
  } else if (!paths.some((other) => other.startsWith(ownFolder))) {
    // From version 1.1.0 of CNI, a folder named after the network may hold its plugins.
    const fix = 'type' in network ? 'For one plugin, end its name in .conf.' : 'Add "plugins": [{"type": ...}].';
    yield [['plugins'], 'A .conflist needs "plugins", a list that is not empty.', fix];
  }
}

function* headerFaults({ name, cniVersion, cniVersions }: JsonObject): Iterable<Finding> {
  if (typeof name !== 'string' || !/^[a-zA-Z\d][\w.-]*$/.test(name)) {
    yield [['name'], 'A CNI network needs a "name" of letters, digits, "_", "." and "-".', 'Write "name": "pods".'];
  }
  const fix = 'Write "cniVersion": "1.0.0", or another version that the plugins support.';
  if (cniVersion === undefined || cniVersion === '') {
    if (cniVersions === undefined) {
      yield [[], 'Without "cniVersion" it is 0.1.0, which most plugins refuse.', fix, true];
    }
  } else if (typeof cniVersion !== 'string' || !/^\d+\.\d+\.\d+$/.test(cniVersion)) {
    yield [['cniVersion'], '"cniVersion" must be three numbers, in quotes.', fix];
  } else if (!VERSIONS.includes(cniVersion)) {
    yield [
      ['cniVersion'],
      `"cniVersion" is no known version of the CNI specification, whose latest is ${VERSIONS.at(-1)}.`,
      fix,
      true,
    ];
  }
}

/** Go reads a plugin's keys in any letter case. */
function keyIn(object: Json | undefined, name: string): string | undefined {
  return isObject(object) ? Object.keys(object).find((key) => key.toLowerCase() === name) : undefined;
}

function* pluginFaults(plugin: Json, path: Path, paths: readonly string[]): Iterable<Finding> {
  const key = keyIn(plugin, 'type') ?? 'type';
  const type = getAt(plugin, [key]);
  if (typeof type !== 'string' || type === '' || type.includes('/')) {
    yield [
      [...path, key],
      'A CNI plugin needs a "type": the name of its program, with no folder.',
      'Write "type": "bridge".',
    ];
    return;
  }
  yield* misspelt(type, PLUGINS, [...path, key], paths);
  yield* wrongTypes(plugin, type, path);
  const ipam = getAt(plugin, ['ipam']);
  if (!isObject(ipam) || typeof ipam.type !== 'string') return;
  yield* misspelt(ipam.type, IPAM_PLUGINS, [...path, 'ipam', 'type'], paths);
  if (ipam.type === 'host-local') yield* subnetFaults(ipam, [...path, 'ipam']);
}

function* wrongTypes(plugin: Json, type: string, path: Path): Iterable<Finding> {
  if (!REFERENCE_PLUGINS.split(' ').includes(type)) return;
  for (const [key, value] of Object.entries(asObject(plugin))) {
    const wanted = NUMBER_KEY.test(key) ? 'number' : SWITCH_KEY.test(key) && 'boolean';
    if (!wanted || value === null || typeof value === wanted) continue;
    yield [
      [...path, key],
      `"${key}" must be ${wanted === 'number' ? 'a number' : 'true or false'}.`,
      'Write it without quotes.',
    ];
  }
}

/** A warning, since a node may have a plugin of any name. */
function* misspelt(type: string, known: string, path: Path, paths: readonly string[]): Iterable<Finding> {
  const names = known.split(/\s+/);
  const meant = closest(type.normalize('NFKC').trim(), names) ?? names.find((name) => name === `${type}-cni`);
  if (meant === undefined || meant === type || paths.some((other) => other.endsWith(`/${type}`))) return;
  const message = `No well-known CNI plugin is named ${type}. Unless the node has that program, no pod can start.`;
  yield [path, message, `Did you mean ${meant}?`, true];
}

function* subnetFaults(ipam: JsonObject, path: Path): Iterable<Finding> {
  const sets = Array.isArray(ipam.ranges) ? ipam.ranges : [];
  const ranges = sets.flatMap((set, i) => (Array.isArray(set) ? set.map((_, j): Path => ['ranges', i, j]) : []));
  for (const range of [[], ...ranges]) {
    const subnet = getAt(ipam, [...range, 'subnet']);
    if (subnet === undefined || (typeof subnet === 'string' && isSubnet(subnet))) continue;
    yield [
      [...path, ...range, 'subnet'],
      '"subnet" is not a range of addresses.',
      'Write one such as "10.244.1.0/24".',
    ];
  }
}

/** Calico puts the node's own range in place of its two words. */
function isSubnet(text: string): boolean {
  const [, address = '', bits] = /^([^/]+)\/(\d{1,3})$/.exec(text) ?? [];
  if (parseIp(address)) return Number(bits) <= (address.includes(':') ? 128 : 32);
  return /^usePodCidr(IPv6)?$/i.test(text);
}
