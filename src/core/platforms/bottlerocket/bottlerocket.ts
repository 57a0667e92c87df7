// Bottlerocket's settings: TOML in user data, or the same tree in another platform's document.
import { fromBase64 } from '../../formats/base64.ts';
import type { Argument } from '../../formats/flag-file.ts';
import { within, withValue, type Located } from '../../formats/located.ts';
import { encodingWarning, type Source } from '../../formats/source.ts';
import { tomlPair } from '../../formats/toml-write.ts';
import { isCertificate } from '../../profile/registry-schema.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, own, textIn, type Json, type JsonObject } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import { readBoot, readKernel } from './bottlerocket-kernel.ts';
import { KUBERNETES_SETTINGS, RUNTIME_SETTINGS, SETTING_NAMES, UNCONVERTED_SETTINGS } from './bottlerocket-settings.ts';
import { GROWING, leaveOut, PLATFORM, withoutUnquotedKeys } from './bottlerocket-tables.ts';
import { asMap, eksPool, INSTANCE_RESERVED, newParts, taintFlags, type PoolParts } from '../eks/eks-nodes.ts';
import { hostOf } from '../mirror-lists.ts';
import { wholeFile, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, checkValue, readFields, unknownName, type FieldTable } from '../pool-fields.ts';
import { platformConfig, type KubeletLayer } from '../pool.ts';
import type { Input } from '../reader.ts';
import { isTemplate, templateToml } from '../user-data/user-data-templates.ts';

export interface BottlerocketKubelet {
  config: Located<JsonObject>;
  labels: Argument[];
  taints: Argument[];
}

const READ_TABLES = ['kubernetes', 'kernel', 'container-registry', 'container-runtime'];
/** Maps whose keys have dots, which TOML takes for tables unless they are quoted. */
const DOTTED_MAPS = ['eviction-hard', 'eviction-soft', 'eviction-soft-grace-period', 'node-labels', 'node-taints'];
const MIRROR_FIELDS: FieldTable = {
  registry: { type: 'string' },
  endpoint: { type: 'list' },
  capabilities: { type: 'list' },
};

/** What Bottlerocket's template gives the kubelet when no setting says otherwise. */
export const OWN_CONFIG: JsonObject = {
  cgroupDriver: 'systemd',
  cgroupRoot: '/',
  failSwapOn: false,
  hairpinMode: 'hairpin-veth',
  kubeReserved: INSTANCE_RESERVED,
  podPidsLimit: 1048576,
  protectKernelDefaults: true,
  readOnlyPort: 0,
  runtimeRequestTimeout: '15m',
  serializeImagePulls: false,
  serverTLSBootstrap: true,
};

export function readBottlerocketFile(source: Source, diagnostics: Diagnostic[]): Input[] {
  diagnostics.push(...encodingWarning(source, PLATFORM));
  return readBottlerocketText(wholeFile(source), diagnostics);
}

export function readBottlerocketText(text: EmbeddedText, diagnostics: Diagnostic[]): Input[] {
  const parts = newParts(diagnostics);
  const settings = settingsIn(text, parts);
  if (!settings) return parts.skipped.map((part) => ({ kind: 'skipped', ...part }));
  return [poolOfSettings(settings, parts)];
}

export function poolOfSettings(settings: Located, parts: PoolParts): Input {
  const identity = { format: 'Bottlerocket settings', names: SETTING_NAMES };
  return eksPool(settings, identity, bottlerocketLayers(readSettings(settings, parts)), parts);
}

/** The `settings` table of user data. */
export function settingsIn(text: EmbeddedText, parts: PoolParts): Located | undefined {
  const toml = templateToml(text, parts);
  if (!toml) return undefined;
  for (const name of Object.keys(toml.value).filter((key) => key !== 'settings')) {
    const message = `Bottlerocket reads only the table settings, and ${name} stands outside it.`;
    const fix = 'Put it under a table such as [settings.kubernetes].';
    parts.diagnostics.push(diagnose('unknown-field', toml.at([name], 'key'), message, fix));
  }
  return within(toml, ['settings']);
}

export function bottlerocketLayers({ config, labels, taints }: BottlerocketKubelet): KubeletLayer[] {
  return [platformConfig(PLATFORM, OWN_CONFIG), { config }, { args: [...labels, ...taints] }];
}

export function readSettings(settings: Located, parts: PoolParts): BottlerocketKubelet {
  for (const name of Object.keys(asMap(settings).value).filter((key) => !READ_TABLES.includes(key))) {
    if (name === 'boot' || name === 'pki') continue;
    if (closest(name, READ_TABLES)) parts.diagnostics.push(...unknownName(settings, name, READ_TABLES, GROWING));
    else leaveOut(settings, name, parts);
  }
  readKernel(within(settings, ['kernel']), parts);
  readBoot(within(settings, ['boot']), parts);
  readRegistries(within(settings, ['container-registry']), within(settings, ['pki']), parts);
  readRuntime(within(settings, ['container-runtime']), parts);
  return readKubernetes(within(settings, ['kubernetes']), parts);
}

function readKubernetes(written: Located, parts: PoolParts): BottlerocketKubelet {
  const { diagnostics } = parts;
  const table = { ...asMap(written).value };
  for (const name of DOTTED_MAPS) {
    if (isObject(table[name])) table[name] = withoutUnquotedKeys(within(written, [name]), diagnostics).value;
  }
  const kubernetes = isObject(written.value) ? withValue(written, table) : written;
  const config = assemble(kubernetes, readFields(kubernetes, KUBERNETES_SETTINGS, GROWING, diagnostics));
  for (const name of Object.keys(table)) {
    if (UNCONVERTED_SETTINGS.includes(name) || !own(KUBERNETES_SETTINGS, name)) leaveOut(kubernetes, name, parts);
  }
  if (table['static-pods']) {
    parts.skipped.push({ at: kubernetes.at(['static-pods'], 'key'), reason: 'static-pods holds encoded manifests' });
  }
  if (config.value.memoryManagerPolicy === 'Static' && config.value.reservedMemory === undefined) {
    const message = 'Bottlerocket ignores memory-manager-policy unless a NUMA node has a reservation that is enabled.';
    const fix = 'Add [settings.kubernetes.memory-manager-reserved-memory.0], with enabled = true and its memory.';
    diagnostics.push(diagnose('ignored-value', config.at(['memoryManagerPolicy']), message, fix));
    delete config.value.memoryManagerPolicy;
  }
  return {
    config,
    labels: pairsOf(kubernetes, 'node-labels', diagnostics).map(({ text, at }) => ({
      text: `--node-labels=${text}`,
      at,
    })),
    taints: taintFlags(pairsOf(kubernetes, 'node-taints', diagnostics)),
  };
}

/** Each as `key=value`. A taint may have several values, each `value:Effect`. */
function pairsOf(kubernetes: Located, name: 'node-labels' | 'node-taints', diagnostics: Diagnostic[]): Argument[] {
  const map = within(kubernetes, [name]);
  return Object.entries(asMap(map).value).flatMap(([key, value]) => {
    const isList = name === 'node-taints' && Array.isArray(value);
    const items = isList ? value.map((_, index) => within(map, [key, index])) : [within(map, [key])];
    return items.flatMap((item) => {
      if (!checkValue(item, { type: 'string' }, PLATFORM, diagnostics) || typeof item.value !== 'string') return [];
      return [{ text: `${key}=${item.value}`, at: item.at([], 'key') }];
    });
  });
}

/** Mirrors are a list of tables, or in the older form a map from each registry to its endpoints. */
function readRegistries(table: Located, pki: Located, parts: PoolParts): void {
  readFields(table, { mirrors: {}, credentials: {}, creds: {} }, GROWING, parts.diagnostics);
  for (const name of Object.keys(asMap(table).value)) if (name !== 'mirrors') leaveOut(table, name, parts);
  const mirrors = within(table, ['mirrors']);
  const unusedBundles = new Set(Object.keys(asMap(pki).value));
  let count = 0;
  const add = (host: Located, endpoints: Located, capabilities?: Located): void => {
    if (typeof host.value !== 'string' || !Array.isArray(endpoints.value)) return;
    const registry = ['registries', count++];
    parts.spec.push([[...registry, 'host'], withValue(host, host.value === '*' ? '_default' : host.value)]);
    for (const index of endpoints.value.keys()) {
      const endpoint = within(endpoints, [index]);
      const mirror = [...registry, 'mirrors', index];
      const url = typeof endpoint.value === 'string' ? withScheme(endpoint.value) : endpoint.value;
      parts.spec.push([[...mirror, 'url'], withValue(endpoint, url)]);
      const hasPath = typeof url === 'string' && /^\w+:\/\/[^/]+\/./.test(url);
      if (hasPath) parts.spec.push([[...mirror, 'overridePath'], withValue(endpoint, true)]);
      if (capabilities?.value) parts.spec.push([[...mirror, 'capabilities'], capabilities]);
      const bundle = typeof url === 'string' ? bundleNameOf(url) : '';
      const ca = trustedCertificate(within(pki, [bundle]));
      if (!ca) continue;
      parts.spec.push([[...mirror, 'ca'], ca]);
      unusedBundles.delete(bundle);
    }
  };
  for (const host of Object.keys(asMap(mirrors).value)) {
    const endpoints = within(mirrors, [host]);
    if (checkValue(endpoints, { type: 'list' }, PLATFORM, parts.diagnostics)) {
      add(withValue(endpoints, host), endpoints);
    }
  }
  for (const index of Array.isArray(mirrors.value) ? mirrors.value.keys() : []) {
    const mirror = within(mirrors, [index]);
    readFields(mirror, MIRROR_FIELDS, GROWING, parts.diagnostics);
    add(within(mirror, ['registry']), within(mirror, ['endpoint']), within(mirror, ['capabilities']));
  }
  for (const name of unusedBundles) leaveOut(pki, name, parts, 'pki');
}

/** The name in `settings.pki` for a mirror's authority. Bottlerocket allows 76 letters, digits and dashes. */
export function bundleNameOf(url: string): string {
  return `mirror-${hostOf(url).replace(/[^a-z\d]/g, '-')}`.slice(0, 76);
}

function trustedCertificate(bundle: Located): Located<string> | undefined {
  const text = fromBase64(textIn(bundle.value, ['data'])) ?? '';
  const isTrusted = getAt(bundle.value, ['trusted']) === true && isCertificate(text);
  return isTrusted ? withValue(within(bundle, ['data']), text) : undefined;
}

function withScheme(endpoint: string): string {
  return endpoint.includes('://') || isTemplate(endpoint) ? endpoint : `https://${endpoint}`;
}

function readRuntime(table: Located, parts: PoolParts): void {
  const placed = readFields(table, RUNTIME_SETTINGS, { platform: PLATFORM, unknown: 'open' }, parts.diagnostics);
  for (const name of Object.keys(asMap(table).value)) if (!own(RUNTIME_SETTINGS, name)) leaveOut(table, name, parts);
  if (placed.length === 0) return;
  const lines = placed.map(([path, { value }]) => `${tomlPair(path, value as Json, new Set())}\n`);
  parts.containerd.push({
    text: `version = 3\n${lines.join('')}`,
    at: ({ line }) => (placed[line - 2]?.[1] ?? table).at([]),
  });
}
