// eksctl's ClusterConfig: each of its node groups.
import type { Argument } from '../../formats/flag-file.ts';
import { itemsAt, overlay, within, withValue, type Located } from '../../formats/located.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, type JsonObject, type Path } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import { bottlerocketLayers, readSettings } from '../bottlerocket/bottlerocket.ts';
import { asMap, eksPool, newParts, reportOverridden, skipScript, taintFlags, type PoolParts } from './eks-nodes.ts';
import { reportMisplaced, type Layout, type Outline } from '../misplaced.ts';
import { bootstrapScriptLayers, mergeConfigs, mergeNodeConfigs, nodeadmLayers, nodeConfigIn } from './nodeadm.ts';
import { textAt } from '../pool-embedded.ts';
import { assemble, checkValue, readFields, unknownName, withoutForbidden, type FieldTable } from '../pool-fields.ts';
import { versionAt, type KubeletLayer, type PoolVersion } from '../pool.ts';
import type { Input } from '../reader.ts';
import { isNodeConfigText } from '../user-data/user-data-marks.ts';

type Family = 'AmazonLinux2023' | 'Bottlerocket' | 'Windows' | 'other';

interface Group {
  fields: Located<JsonObject>;
  isManaged: boolean;
  family: Family;
  /** Whether every release of eksctl that can make this group gives it that family. */
  isFamilyCertain: boolean;
}

const PLATFORM = 'eksctl';
const LISTS = { nodeGroups: { isManaged: false }, managedNodeGroups: { isManaged: true } };
const FIRST_WITH_AL2023_BY_DEFAULT = 30;
const FIRST_WITHOUT_AL2 = 33;

/** The group's own fields that become the kubelet's. */
const GROUP_FIELDS: FieldTable = {
  maxPodsPerNode: { to: 'maxPods', type: 'integer', read: (value) => (value === 0 ? undefined : value) },
  clusterDNS: { to: 'clusterDNS', type: 'string', read: (value) => (value === '' ? undefined : [value]) },
  kubeletExtraConfig: { type: 'map' },
  overrideBootstrapCommand: { type: 'string' },
  preBootstrapCommands: { type: 'list' },
  bottlerocket: { type: 'map' },
  labels: { type: 'map' },
};
const GROUP_OUTLINE: Outline = {
  maxPodsPerNode: true,
  kubeletExtraConfig: true,
  overrideBootstrapCommand: true,
  bottlerocket: { settings: true },
};
const LAYOUT: Layout = {
  platform: PLATFORM,
  outline: { managedNodeGroups: GROUP_OUTLINE, nodeGroups: GROUP_OUTLINE },
  home: "a group's maxPodsPerNode, kubeletExtraConfig or overrideBootstrapCommand",
  ignoresCase: true,
};
const FORBIDDEN_KUBELET_FIELDS = [
  'kind',
  'apiVersion',
  'address',
  'clusterDomain',
  'authentication',
  'authorization',
  'serverTLSBootstrap',
];
const REFUSED_FIELDS: Record<Family, string[]> = {
  AmazonLinux2023: ['bottlerocket'],
  Bottlerocket: ['kubeletExtraConfig', 'preBootstrapCommands', 'overrideBootstrapCommand'],
  Windows: ['kubeletExtraConfig', 'bottlerocket'],
  other: ['bottlerocket'],
};
/** Bottlerocket's settings that must be given as the group's own field. */
const SETTINGS_OF_THE_GROUP = { 'node-labels': 'labels', 'node-taints': 'taints', 'max-pods': 'maxPodsPerNode' };
/** EKS sets these for a managed group. */
const MANAGED_SETTINGS = ['cluster-certificate', 'api-server', 'cluster-name', 'cluster-dns-ip'];

export function readClusterConfig(document: Located, diagnostics: Diagnostic[]): Input[] {
  const version = versionAt(document, ['metadata', 'version']);
  const asWritten = (list: string): string =>
    Object.keys(asMap(document).value).find((name) => name.toLowerCase() === list.toLowerCase()) ?? list;
  const pools = Object.entries(LISTS).flatMap(([list, { isManaged }]) =>
    itemsOf(within(document, [asWritten(list)]), diagnostics).map((item) => {
      const fields = asMap(item);
      const parts = newParts(diagnostics);
      const layers = readGroup({ fields, isManaged, ...familyOf(fields.value, version) }, parts);
      const name = typeof fields.value.name === 'string' ? fields.value.name : undefined;
      return eksPool(fields, { format: 'eksctl node group', name, version }, layers, parts);
    }),
  );
  reportMisplaced(document, LAYOUT, diagnostics);
  return pools.length > 0 ? pools : [{ kind: 'skipped', at: document.at([]), reason: 'it has no node groups' }];
}

function itemsOf(list: Located, diagnostics: Diagnostic[]): Located[] {
  if (list.value !== null) checkValue(list, { type: 'list' }, PLATFORM, diagnostics);
  return itemsAt(list).filter((item) => checkValue(item, { type: 'map' }, PLATFORM, diagnostics));
}

function familyOf(group: JsonObject, version: PoolVersion | undefined): Pick<Group, 'family' | 'isFamilyCertain'> {
  if (typeof group.amiFamily === 'string') {
    const written = group.amiFamily.toLowerCase();
    const families = ['AmazonLinux2023', 'Bottlerocket', 'Windows'] as const;
    const family = families.find((name) => written.startsWith(name.toLowerCase())) ?? 'other';
    return { family, isFamilyCertain: /^\w+$/.test(written) };
  }
  const override = group.overrideBootstrapCommand;
  const minor = version?.minor ?? FIRST_WITH_AL2023_BY_DEFAULT;
  const isNew = minor >= FIRST_WITH_AL2023_BY_DEFAULT || (typeof override === 'string' && isNodeConfigText(override));
  return { family: isNew ? 'AmazonLinux2023' : 'other', isFamilyCertain: minor >= FIRST_WITHOUT_AL2 && !group.ami };
}

function readGroup(written: Group, parts: PoolParts): KubeletLayer[] {
  const { diagnostics } = parts;
  const group = { ...written, fields: withoutRefused(written, diagnostics) };
  const { fields, family } = group;
  const own = assemble(fields, readFields(fields, GROUP_FIELDS, { platform: PLATFORM, unknown: 'open' }, diagnostics));
  const args = [
    ...labelsOf(within(fields, ['labels'])),
    ...taintFlags(taintsOf(within(fields, ['taints']), diagnostics)),
  ];
  if (family === 'Bottlerocket') return [...readBottlerocket(group, own, parts), { args }];

  const { preBootstrapCommands } = fields.value;
  if (Array.isArray(preBootstrapCommands) && preBootstrapCommands.length > 0) {
    skipScript(parts, fields.at(['preBootstrapCommands'], 'key'), 'preBootstrapCommands');
  }
  const extraConfig = within(fields, ['kubeletExtraConfig']);
  const extra = asMap(withoutForbidden(extraConfig, FORBIDDEN_KUBELET_FIELDS, PLATFORM, diagnostics));
  const override = mergeNodeConfigs(overrideOf(group, parts), parts);
  if (family !== 'AmazonLinux2023') return bootstrapScriptLayers({ config: overlay(extra, own), args });

  reportOverridden(extra, own, parts);
  const config = mergeConfigs([extra, own, override.config]);
  if (override.config) reportOverridden(overlay(extra, own), override.config, parts);
  return nodeadmLayers({ config, args: [...args, ...override.args] });
}

function withoutRefused({ fields, family, isManaged }: Group, diagnostics: Diagnostic[]): Located<JsonObject> {
  const known = Object.keys(GROUP_FIELDS);
  const isPlaceholder = typeof fields.value.amiFamily === 'string' && !/^\w+$/.test(fields.value.amiFamily);
  const entries = Object.entries(fields.value).filter(([name, value]) => {
    // eksctl takes a name in any case.
    const meant = closest(name, known);
    if (meant !== undefined && meant.toLowerCase() !== name.toLowerCase()) {
      diagnostics.push(...unknownName(fields, name, known, { platform: PLATFORM, unknown: 'refused' }));
    }
    const at = fields.at([name], 'key');
    if (isManaged && name === 'kubeletExtraConfig') {
      const fix = 'On AL2023 put a NodeConfig in overrideBootstrapCommand, or move the group to nodeGroups.';
      diagnostics.push(diagnose('platform-refuses', at, 'A managed node group has no kubeletExtraConfig.', fix));
      return false;
    }
    if (value === null || isPlaceholder || !REFUSED_FIELDS[family].includes(name)) return true;
    const message = `eksctl does not allow ${name} with the amiFamily of this group.`;
    const fix = family === 'Bottlerocket' ? 'Use bottlerocket.settings instead.' : 'Remove it, or change amiFamily.';
    diagnostics.push(diagnose('platform-refuses', at, message, fix));
    return false;
  });
  return withValue(fields, Object.fromEntries(entries));
}

/** On AL2023 the command is a NodeConfig. */
function overrideOf({ fields, family, isFamilyCertain }: Group, parts: PoolParts): Located[] {
  const name = 'overrideBootstrapCommand';
  const command = textAt(fields, [name]);
  if (!command || command.text.trim() === '') return [];
  const at = fields.at([name], 'key');
  const isNodeConfig = isNodeConfigText(command.text) && !/^\s*(MIME-Version|Content-Type):/i.test(command.text);
  if (family === 'AmazonLinux2023' && isNodeConfig) return nodeConfigIn(command, parts);
  if (family === 'AmazonLinux2023' && isFamilyCertain && !/^\s*(\$\S+|\{\{.*\}\})\s*$/.test(command.text)) {
    const message = `On AmazonLinux2023, ${name} must be a bare NodeConfig, and this is not one.`;
    const fix = 'Write a NodeConfig of node.eks.aws/v1alpha1, and move commands to preBootstrapCommands.';
    parts.diagnostics.push(diagnose('platform-refuses', at, message, fix));
  } else skipScript(parts, at, name);
  return [];
}

function readBottlerocket({ fields, isManaged }: Group, own: Located<JsonObject>, parts: PoolParts): KubeletLayer[] {
  const settings = within(fields, ['bottlerocket', 'settings']);
  for (const [setting, field] of Object.entries(SETTINGS_OF_THE_GROUP)) {
    const path = ['kubernetes', setting];
    if (getAt(settings.value, path) === undefined || (isManaged && setting === 'max-pods')) continue;
    const message = `eksctl does not allow ${setting} in Bottlerocket's settings.`;
    parts.diagnostics.push(
      diagnose('platform-refuses', settings.at(path, 'key'), message, `Use the group's ${field}.`),
    );
  }
  for (const setting of isManaged && !fields.value.ami ? MANAGED_SETTINGS : []) {
    if (getAt(settings.value, ['kubernetes', setting]) === undefined) continue;
    const at = settings.at(['kubernetes', setting], 'key');
    parts.diagnostics.push(diagnose('platform-refuses', at, `EKS sets ${setting} for a managed group.`, 'Remove it.'));
  }
  const found = readSettings(settings, parts);
  reportOverridden(found.config, own, parts);
  return bottlerocketLayers({ ...found, config: overlay(found.config, own) });
}

/** eksctl turns a number or a boolean into text. */
function wordAt(map: Located, path: Path): string {
  const value = getAt(map.value, path) ?? '';
  return typeof value === 'object' ? JSON.stringify(value) : (map.spelling(path) ?? String(value));
}

function labelsOf(labels: Located): Argument[] {
  return Object.keys(asMap(labels).value).map((key) => ({
    text: `--node-labels=${key}=${wordAt(labels, [key])}`,
    at: labels.at([key], 'key'),
  }));
}

/** A list of `{key, value, effect}`, or a map from each key to `value:Effect` or `Effect`. */
function taintsOf(taints: Located, diagnostics: Diagnostic[]): Argument[] {
  if (isObject(taints.value)) {
    return Object.keys(taints.value).map((key) => {
      const rest = wordAt(taints, [key]);
      return {
        text: `${key}${rest.includes(':') ? '=' : ':'}${rest}`,
        at: taints.at([key], 'key'),
      };
    });
  }
  return itemsOf(taints, diagnostics).map((taint) => ({
    text: `${wordAt(taint, ['key'])}=${wordAt(taint, ['value'])}:${wordAt(taint, ['effect'])}`,
    at: taint.at(['effect']),
  }));
}
