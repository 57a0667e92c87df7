// kOps's Cluster and InstanceGroup.
import type { Argument } from '../../formats/flag-file.ts';
import { within, withValue, type Located } from '../../formats/located.ts';
import { tomlString } from '../../formats/toml.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, keysOf, own, textIn, type Json, type JsonObject, type Path } from '../../values/json.ts';
import { carryFiles, type LeftOut, type NodeFile } from '../carried-files.ts';
import { KOPS_FORBIDDEN, KOPS_KUBELET, KOPS_UNSET } from './kops-fields.ts';
import { reportMisplaced, type Layout } from '../misplaced.ts';
import { fromBase64Text, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, checkValue, readFields, withoutForbidden, type FieldTable, type Placed } from '../pool-fields.ts';
import { platformConfig, versionAt, type FindRelated, type KubeletLayer, type Pool } from '../pool.ts';
import type { Input } from '../reader.ts';

const PLATFORM = 'kOps';

const KOPS_CONFIG: JsonObject = {
  cgroupDriver: 'systemd',
  cgroupRoot: '/',
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'imagefs.available': '10%',
    'imagefs.inodesFree': '5%',
  },
  protectKernelDefaults: true,
  staticPodPath: '/etc/kubernetes/manifests',
};

const KUBELET_TYPES: FieldTable = Object.fromEntries(
  Object.entries(KOPS_KUBELET).map(([name, [type]]) => [name, { type, to: [name] }]),
);
const LAYOUT: Layout = {
  platform: PLATFORM,
  outline: { spec: { kubelet: true, masterKubelet: true, sysctlParameters: true, fileAssets: true, containerd: true } },
  home: 'spec.kubelet',
};
const CONTROL_PLANE_ROLES = ['master', 'controlplane'];
const SCRIPTS = ['hooks', 'additionalUserData'];
const ASSETS = { folder: '/srv/kubernetes/assets', mode: '0440' };

function childrenOf(parent: Located, path: Path): [key: string, child: Located][] {
  const value = getAt(parent.value, path);
  if (Array.isArray(value)) return value.map((_, index) => [String(index), within(parent, [...path, index])]);
  return keysOf(value).map((key) => [key, within(parent, [...path, key])]);
}

function itemsOf(specs: readonly Located[], key: string): Located[] {
  return specs.flatMap((spec) => childrenOf(spec, [key]).map(([, item]) => item));
}

function isControlPlane(role: Json): boolean {
  return typeof role === 'string' && CONTROL_PLANE_ROLES.includes(role.toLowerCase().replace('-', ''));
}

export function readKops(document: Located, diagnostics: Diagnostic[]): Input[] {
  reportMisplaced(document, LAYOUT, diagnostics);
  return textIn(document.value, ['kind']) === 'Cluster' ? readCluster(document, diagnostics) : readGroup(document);
}

function readCluster(cluster: Located, diagnostics: Diagnostic[]): Input[] {
  const name = textIn(cluster.value, ['metadata', 'name']);
  const roles = getAt(cluster.value, ['spec', 'masterKubelet']) ? ['Node', 'Master'] : ['Node'];
  const pools = roles.map((role): Input => {
    const pool = poolOf(cluster, undefined, role, diagnostics);
    const relate = (find: FindRelated): Pool[] => [find(`kops/groups/${name}`).length > 0 ? asPartial(pool) : pool];
    return { kind: 'pool', pool: { ...pool, relate } };
  });
  return [{ kind: 'related', key: `kops/cluster/${name}`, document: cluster }, ...pools];
}

function readGroup(group: Located): Input[] {
  const clusterName = textIn(group.value, ['metadata', 'labels', 'kops.k8s.io/cluster']);
  const role = textIn(group.value, ['spec', 'role']);
  if (role === 'Bastion') return [{ kind: 'skipped', at: group.at([]), reason: 'a bastion runs no kubelet' }];
  const relate = (find: FindRelated, diagnostics: Diagnostic[]): Pool[] => {
    const clusters = find(`kops/cluster/${clusterName}`);
    if (clusters.length === 0) return [asPartial(poolOf(undefined, group, role, diagnostics))];
    return clusters.map((cluster) => poolOf(cluster, group, role, diagnostics));
  };
  return [
    { kind: 'related', key: `kops/groups/${clusterName}`, document: group },
    {
      kind: 'pool',
      pool: { format: 'kOps InstanceGroup', at: group.at([]), layers: [], fillsPlaceholders: true, relate },
    },
  ];
}

/** What one of the two objects lacks, the other may set. */
function asPartial(pool: Pool): Pool {
  return { ...pool, adjust: (found) => adjust(found.code === 'missing-setting' ? asWarning(found) : found) };
}

/** kOps sets the sysctls that protectKernelDefaults needs. */
function adjust(found: Diagnostic): Diagnostic | undefined {
  return found.code === 'kernel-defaults' ? undefined : found;
}

function poolOf(
  cluster: Located | undefined,
  group: Located | undefined,
  role: string,
  diagnostics: Diagnostic[],
): Pool {
  const documents = [cluster, group].filter((each) => each !== undefined);
  const document = documents.at(-1) as Located;
  const specs = documents.map((each) => within(each, ['spec']));
  const shared = cluster && within(cluster, ['spec', isControlPlane(role) ? 'masterKubelet' : 'kubelet']);
  const blocks = [
    ...(shared ? [withoutForbidden(shared, KOPS_FORBIDDEN, PLATFORM, diagnostics)] : []),
    ...(group ? [within(group, ['spec', 'kubelet'])] : []),
  ];
  const leftOut = otherParts(specs);
  const parts = [...sysctls(specs, diagnostics), ...carryFiles(fileAssets(specs, role), leftOut), ...mirrors(specs)];
  return {
    format: `kOps ${textIn(document.value, ['kind'])}`,
    name: group || !isControlPlane(role) ? textIn(document.value, ['metadata', 'name']) || undefined : 'control-plane',
    at: document.at([]),
    version: cluster && versionAt(cluster, ['spec', 'kubernetesVersion']),
    layers: [platformConfig(PLATFORM, KOPS_CONFIG), ...kubeletLayers(blocks, itemsOf(specs, 'taints'), diagnostics)],
    spec: assemble(document, parts),
    containerd: containerdConfig(specs),
    labels: { maps: specs.map((spec) => within(spec, ['nodeLabels'])), platformKeys: ['kops.k8s.io/instancegroup'] },
    ...leftOut,
    fillsPlaceholders: true,
    adjust,
  };
}

/** A group's fields replace the cluster's, but maps merge by key and taints add up. */
function kubeletLayers(
  blocks: readonly Located[],
  taints: readonly Located[],
  diagnostics: Diagnostic[],
): KubeletLayer[] {
  const flags = new Map<string, Argument[]>();
  const configs = blocks.map((block): KubeletLayer => {
    const fields = readFields(block, KUBELET_TYPES, { platform: PLATFORM, unknown: 'growing' }, diagnostics);
    const placed = fields.flatMap(([[key]]): Placed[] => {
      const name = String(key);
      const [type, becomes] = own(KOPS_KUBELET, name) ?? [];
      const field = within(block, [name]);
      if (becomes === undefined || name === 'taints') return [];
      if (type === 'map') return mapEntries(field, becomes, diagnostics);
      if (!becomes.startsWith('--')) return field.value === '' ? [] : [[becomes.split('.'), field]];
      const text = [field.value]
        .flat()
        .map((each) => (typeof each === 'object' ? '' : String(each)))
        .join(',');
      const isUnset = text === own(KOPS_UNSET, name) || (text === '' && name !== 'resolvConf');
      flags.set(name, isUnset ? [] : [{ text: `${becomes}=${text}`, at: field.at([], 'key') }]);
      return [];
    });
    return { config: assemble(block, placed) };
  });

  const allTaints = [...itemsOf(blocks, 'taints'), ...taints].filter((taint) =>
    checkValue(taint, { type: 'string' }, PLATFORM, diagnostics),
  );
  const texts = [...new Set(allTaints.map((taint) => textIn(taint.value, [])))];
  const last = allTaints.at(-1);
  if (last) flags.set('taints', [{ text: `--register-with-taints=${texts.join(',')}`, at: last.at([]) }]);
  return [...configs, { args: [...flags.values()].flat() }];
}

function mapEntries(map: Located, field: string, diagnostics: Diagnostic[]): Placed[] {
  return childrenOf(map, []).flatMap(([key, entry]): Placed[] => {
    if (!checkValue(entry, { type: 'string' }, PLATFORM, diagnostics)) return [];
    const isOn = field === 'featureGates' ? parseSwitch(textIn(entry.value, [])) : undefined;
    return [[[field, key], isOn === undefined ? entry : withValue(entry, isOn)]];
  });
}

function parseSwitch(text: string): boolean | undefined {
  if (/^(1|t|true)$/i.test(text)) return true;
  return /^(0|f|false)$/i.test(text) ? false : undefined;
}

function sysctls(specs: readonly Located[], diagnostics: Diagnostic[]): Placed[] {
  return itemsOf(specs, 'sysctlParameters').flatMap((item): Placed[] => {
    if (!checkValue(item, { type: 'string' }, PLATFORM, diagnostics)) return [];
    const line = textIn(item.value, []).trim();
    if (line === '' || /^[#;]/.test(line)) return [];
    const equals = line.indexOf('=');
    if (equals > 0) {
      const name = line.slice(0, equals).trim().replace(/^-/, '');
      return [[['sysctls', name], withValue(item, line.slice(equals + 1).trim())]];
    }
    const message = 'This entry of sysctlParameters is not NAME=VALUE.';
    diagnostics.push(diagnose('invalid-value', item.at([]), message, 'Write it as in vm.max_map_count=262144.'));
    return [];
  });
}

/** A group's file replaces the cluster's file of that path. */
function fileAssets(specs: readonly Located[], role: string): NodeFile[] {
  const files = itemsOf(specs, 'fileAssets').flatMap((asset): NodeFile[] => {
    const roles = itemsOf([asset], 'roles').map(({ value }) => value);
    if (roles.length > 0 && !roles.some((each) => isControlPlane(each) === isControlPlane(role))) return [];
    const text = textAt(asset, ['content']);
    const content = text && getAt(asset.value, ['isBase64']) === true ? fromBase64Text(text) : text;
    const path = textIn(asset.value, ['path']) || `${ASSETS.folder}/${textIn(asset.value, ['name'])}`;
    return [
      {
        path: withValue(within(asset, ['path']), path),
        mode: withValue(within(asset, ['mode']), textIn(asset.value, ['mode']) || ASSETS.mode),
        content: content ?? 'could not be read as text',
      },
    ];
  });
  return [...new Map(files.map((file) => [file.path.value, file])).values()];
}

function mirrors(specs: readonly Located[]): Placed[] {
  const hosts = new Map(specs.flatMap((spec) => childrenOf(spec, ['containerd', 'registryMirrors'])));
  return [...hosts].flatMap(([host, endpoints], index): Placed[] => [
    [['registries', index, 'host'], withValue(endpoints, host === '*' ? '_default' : host)],
    ...childrenOf(endpoints, []).map(([place, url]): Placed => {
      const text = textIn(url.value, []);
      // containerd takes a bare host for an HTTPS one.
      const full = text === '' || text.includes('://') ? url : withValue(url, `https://${text}`);
      return [['registries', index, 'mirrors', Number(place), 'url'], full];
    }),
  ]);
}

function containerdConfig(specs: readonly Located[]): EmbeddedText[] {
  const override = specs.map((spec) => textAt(spec, ['containerd', 'configOverride'])).findLast(Boolean);
  if (override) return [override];
  const additions = [...new Map(specs.flatMap((spec) => childrenOf(spec, ['containerd', 'configAdditions'])))];
  const [first] = additions;
  if (!first) return [];
  const lines = additions.map(([key, { value }]) => {
    const steps = [...key.matchAll(/"([^"]*)"|[^."]+/g)].map(([bare, quoted]) => tomlString(quoted ?? bare));
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    const isBare = typeof value === 'number' || text === 'true' || text === 'false';
    return `${steps.join('.')} = ${isBare ? text : tomlString(text)}\n`;
  });
  return [{ text: lines.join(''), at: ({ line }) => (additions[line - 1] ?? first)[1].at([], 'key') }];
}

function otherParts(specs: readonly Located[]): LeftOut {
  const scripts = specs.flatMap((spec) =>
    SCRIPTS.filter((name) => itemsOf([spec], name).length > 0).map((name) => ({ name, at: spec.at([name], 'key') })),
  );
  return {
    skipped: scripts.map(({ name, at }) => ({ at, reason: `${name} holds scripts`, isScript: true })),
    unconverted: scripts.map(({ name, at }) => ({ name: 'commands', at, message: `A profile cannot run ${name}.` })),
  };
}
