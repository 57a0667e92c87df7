// nodeadm's NodeConfig, which configures the nodes of EKS on Amazon Linux 2023.
import { CRI, CRI_IMAGES, CRI_RUNTIME } from '../../containerd/names.ts';
import type { Argument } from '../../formats/flag-file.ts';
import { overlay, TEXT_START, within, type Located } from '../../formats/located.ts';
import { eksMemoryMiB } from '../../profile/reserve.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, own, type JsonObject } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import { asMap, eksPool, INSTANCE_RESERVED, newParts, type PoolParts } from './eks-nodes.ts';
import { embeddedToml, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { checkValue, unknownName, type FieldRule } from '../pool-fields.ts';
import { platformConfig, type KubeletLayer } from '../pool.ts';
import type { DocumentContext, Input } from '../reader.ts';
import { isTemplate, templateYaml } from '../user-data/user-data-templates.ts';

/** The kubelet's settings of one or more NodeConfigs. */
export interface NodeadmKubelet {
  config: Located<JsonObject> | undefined;
  args: Argument[];
}

interface Section {
  path: string[];
  fields: Record<string, FieldRule>;
  /** Whether releases add names, so that an unknown one only warns. */
  grows?: true;
}

const PLATFORM = 'nodeadm';
export const NODE_CONFIG_TYPE = 'application/node.eks.aws';
export const HEAD = { apiVersion: 'node.eks.aws/v1alpha1', kind: 'NodeConfig' };
const MAP: FieldRule = { type: 'map' };
const TEXT: FieldRule = { type: 'string' };

const SECTIONS: Section[] = [
  { path: [], fields: { apiVersion: {}, kind: {}, metadata: {}, spec: MAP, status: {} } },
  {
    path: ['spec'],
    // `hybrid` belongs to the nodeadm of EKS Hybrid Nodes.
    fields: { cluster: MAP, containerd: MAP, instance: MAP, kubelet: MAP, featureGates: MAP, hybrid: MAP },
    grows: true,
  },
  {
    path: ['spec', 'cluster'],
    fields: {
      name: {},
      apiServerEndpoint: {},
      certificateAuthority: {},
      cidr: {},
      enableOutpost: {},
      id: {},
      region: {},
    },
    grows: true,
  },
  { path: ['spec', 'kubelet'], fields: { config: MAP, flags: { type: 'list' }, maxPodsExpression: TEXT } },
  { path: ['spec', 'containerd'], fields: { config: TEXT, baseRuntimeSpec: MAP } },
];

const NOT_IN_A_PROFILE = [
  ['kubelet', 'maxPodsExpression'],
  ['containerd', 'baseRuntimeSpec'],
  ['instance'],
  ['featureGates'],
];

/** What nodeadm writes to the kubelet's main file, less what names the node and its cluster. */
const OWN_CONFIG: JsonObject = {
  authentication: {
    anonymous: { enabled: false },
    webhook: { enabled: true },
    x509: { clientCAFile: '/etc/kubernetes/pki/ca.crt' },
  },
  authorization: { mode: 'Webhook' },
  cgroupDriver: 'systemd',
  cgroupRoot: '/',
  clusterDomain: 'cluster.local',
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  evictionHard: { 'memory.available': '100Mi', 'nodefs.available': '10%', 'nodefs.inodesFree': '5%' },
  featureGates: { RotateKubeletServerCertificate: true },
  hairpinMode: 'hairpin-veth',
  kubeReserved: INSTANCE_RESERVED,
  protectKernelDefaults: true,
  serializeImagePulls: false,
  serverTLSBootstrap: true,
};
const OWN_CGROUPS = { kubeReservedCgroup: '/runtime', systemReservedCgroup: '/system' };
const OWN_SINCE_1_34 = { shutdownGracePeriod: '2m30s', shutdownGracePeriodCriticalPods: '30s' };

/** The memory that nodeadm reserves on an instance with this pod limit. */
export function memoryReservedFor(maxPods: number): string {
  return `${eksMemoryMiB(maxPods)}Mi`;
}

/** nodeadm takes containerd's settings for version 3 only if their text names one of these plugins. */
export function namesVersion3(toml: string): boolean {
  return toml.includes(CRI_IMAGES) || toml.includes(CRI_RUNTIME);
}

/** nodeadm sets `config_path` in whichever of these its file has. */
const REGISTRY_TABLES = [
  ['plugins', CRI, 'registry'],
  ['plugins', CRI_IMAGES, 'registry'],
];

/** nodeadm joins the flags with spaces, and systemd splits them again. A placeholder stays in one piece. */
const WORD = /(?:\{\{[^{}]{0,200}\}\}|\$\{[^{}]{0,200}\}|\$\([^()]{0,200}\)|"[^"]*"|'[^']*'|\S)+/g;

export function readNodeConfig(document: Located, diagnostics: Diagnostic[], { siblings }: DocumentContext): Input[] {
  const first = siblings.find(({ value }) => getAt(value, ['kind']) === HEAD.kind);
  // A file of several may be a collection that another tool takes apart.
  if (first && first !== document && siblings.includes(document)) diagnostics.push(asWarning(notFirst(document)));
  const parts = newParts(diagnostics);
  const layers = nodeadmLayers(mergeNodeConfigs([document], parts));
  return [eksPool(document, { format: 'nodeadm NodeConfig' }, layers, parts)];
}

function notFirst(document: Located): Diagnostic {
  const message = 'nodeadm reads only the first YAML document of a file or MIME part, so it ignores this one.';
  return diagnose('extra-document', document.at([]), message, 'Merge the two, or give each a MIME part of its own.');
}

/** The NodeConfig of a text that nodeadm decodes, or none. */
export function nodeConfigIn(text: EmbeddedText, parts: PoolParts): Located[] {
  const before = parts.diagnostics.length + parts.skipped.length;
  const [first, ...others] = templateYaml(text, parts);
  for (const other of others) parts.diagnostics.push(notFirst(other));
  if (first && isObject(first.value)) return [first];
  const at = text.at(TEXT_START);
  if (parts.diagnostics.length + parts.skipped.length > before) return [];
  if (isTemplate(text.text)) {
    parts.skipped.push({ at, reason: 'a template fills this NodeConfig', overridesKubelet: true });
  } else {
    const fix = `Begin it with apiVersion: ${HEAD.apiVersion} and kind: ${HEAD.kind}.`;
    parts.diagnostics.push(diagnose('wrong-kind', at, 'This text must be a NodeConfig, and is not.', fix));
  }
  return [];
}

/** As nodeadm does: a later value wins, maps merge, and flags add up. */
export function mergeNodeConfigs(documents: readonly Located[], parts: PoolParts): NodeadmKubelet {
  for (const document of documents) checkNodeConfig(document, parts);
  const tomls = documents.flatMap((document) => textAt(document, ['spec', 'containerd', 'config']) ?? []);
  parts.containerd.push(...tomls.filter(({ text }) => text.trim() !== ''));
  checkMirrors(tomls, parts.diagnostics);
  const configs = documents.map((document) => within(document, ['spec', 'kubelet', 'config']));
  return {
    config: mergeConfigs(configs.filter(({ value }) => isObject(value)).map(asMap)),
    args: documents.flatMap((document) => flagsOf(within(document, ['spec', 'kubelet', 'flags']), parts.diagnostics)),
  };
}

export function mergeConfigs(configs: readonly (Located<JsonObject> | undefined)[]): Located<JsonObject> | undefined {
  const present = configs.filter((config) => config !== undefined);
  return present.length === 0 ? undefined : present.reduce(overlay);
}

/** The user's settings go in a drop-in, where the kubelet reads those. */
export function nodeadmLayers({ config, args }: NodeadmKubelet): KubeletLayer[] {
  const users: KubeletLayer[] = config
    ? [
        { config, until: 28 },
        { config, as: 'drop-in', since: 29 },
      ]
    : [];
  return [
    platformConfig(PLATFORM, { ...OWN_CONFIG, ...OWN_CGROUPS }),
    platformConfig(PLATFORM, OWN_SINCE_1_34, { since: 34 }),
    ...users,
    { args },
  ];
}

/** For the images before nodeadm, whose bootstrap script starts from much the same file. */
export function bootstrapScriptLayers({ config, args }: NodeadmKubelet): KubeletLayer[] {
  return [platformConfig('the EKS image', OWN_CONFIG), ...(config ? [{ config }] : []), { args }];
}

function checkNodeConfig(document: Located, parts: PoolParts): void {
  for (const [field, wanted] of Object.entries(HEAD)) {
    if (getAt(document.value, [field]) === wanted) continue;
    const message = `nodeadm cannot decode a document whose ${field} is not ${wanted}, and then reads none of the others.`;
    parts.diagnostics.push(diagnose('wrong-kind', document.at([field]), message, `Write ${field}: ${wanted}.`));
  }
  if (getAt(document.value, ['kind']) === HEAD.kind) {
    for (const section of SECTIONS) checkSection(within(document, section.path), section, parts.diagnostics);
  }
  for (const path of NOT_IN_A_PROFILE) {
    if ((getAt(document.value, ['spec', ...path]) ?? null) === null) continue;
    const at = document.at(['spec', ...path], 'key');
    const name = path.at(-1) ?? '';
    parts.unconverted.push({ name, at, message: `A profile has no place for ${at.path}.` });
    if (path.length > 1) parts.skipped.push({ at, reason: `${name} is judged only on the node` });
  }
}

function checkSection(map: Located, { fields, grows }: Section, diagnostics: Diagnostic[]): void {
  const known = Object.keys(fields);
  for (const [name, value] of Object.entries(asMap(map).value)) {
    const rule = own(fields, name);
    if (rule && value !== null) checkValue(within(map, [name]), rule, PLATFORM, diagnostics);
    if (rule) continue;
    const unknown = grows && closest(name, known) === undefined ? 'growing' : 'ignored';
    diagnostics.push(...unknownName(map, name, known, { platform: PLATFORM, unknown }));
  }
}

export function checkMirrors(tomls: readonly EmbeddedText[], diagnostics: Diagnostic[]): void {
  const config = mergeConfigs(
    tomls.filter(({ text }) => text.includes('registry')).map((text) => embeddedToml(text, [])),
  );
  for (const path of REGISTRY_TABLES) {
    const registry = getAt(config?.value, path);
    if (!config || !isObject(registry) || registry.config_path !== undefined) continue;
    if (!isObject(registry.mirrors) || Object.keys(registry.mirrors).length === 0) continue;
    const message = 'containerd does not allow registry.mirrors beside the config_path that nodeadm sets.';
    const fix = 'Write a hosts.toml under /etc/containerd/certs.d from a cloud-init part, or set config_path = "".';
    diagnostics.push(diagnose('conflicting-settings', config.at([...path, 'mirrors']), message, fix));
  }
}

function flagsOf(flags: Located, diagnostics: Diagnostic[]): Argument[] {
  return (Array.isArray(flags.value) ? flags.value : []).flatMap((item, index) => {
    if (item === null || !checkValue(within(flags, [index]), TEXT, PLATFORM, diagnostics)) return [];
    const words = typeof item === 'string' ? (item.match(WORD) ?? []) : [];
    return words.map((word) => ({ text: word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'), at: flags.at([index]) }));
  });
}
