// Bottlerocket's settings: TOML in user data, or the same tree in another platform's document.
import type { Argument } from '../formats/flag-file.ts';
import { within, withValue, type Located } from '../formats/located.ts';
import { encodingWarning, type Source } from '../formats/source.ts';
import { tomlPair } from '../formats/toml-write.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, own, type Json, type JsonObject } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import { KUBERNETES_SETTINGS, RUNTIME_SETTINGS, SETTING_NAMES, UNCONVERTED_SETTINGS } from './bottlerocket-settings.ts';
import { asMap, eksPool, INSTANCE_RESERVED, newParts, taintFlags, type PoolParts } from './eks-nodes.ts';
import { wholeFile, type EmbeddedText } from './pool-embedded.ts';
import { assemble, checkValue, readFields, unknownName, type FieldTable, type Vocabulary } from './pool-fields.ts';
import { platformConfig, type KubeletLayer } from './pool.ts';
import type { Input } from './reader.ts';
import { isTemplate, templateToml } from './user-data-templates.ts';

export interface BottlerocketKubelet {
  config: Located<JsonObject>;
  labels: Argument[];
  taints: Argument[];
}

const PLATFORM = 'Bottlerocket';
const GROWING: Vocabulary = { platform: PLATFORM, unknown: 'growing' };
const CLOSED: Vocabulary = { platform: PLATFORM, unknown: 'refused' };
const READ_TABLES = ['kubernetes', 'kernel', 'container-registry', 'container-runtime'];
/** Maps whose keys have dots, which TOML takes for tables unless they are quoted. */
const DOTTED_MAPS = ['eviction-hard', 'eviction-soft', 'eviction-soft-grace-period', 'node-labels', 'node-taints'];
const MIRROR_FIELDS: FieldTable = {
  registry: { type: 'string' },
  endpoint: { type: 'list' },
  capabilities: { type: 'list' },
};

const OWN_CONFIG: JsonObject = {
  cgroupDriver: 'systemd',
  cgroupRoot: '/',
  failSwapOn: false,
  kubeReserved: INSTANCE_RESERVED,
  podPidsLimit: 1048576,
  protectKernelDefaults: true,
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
  return [
    eksPool(
      settings,
      { format: 'Bottlerocket settings', names: SETTING_NAMES },
      bottlerocketLayers(readSettings(settings, parts)),
      parts,
    ),
  ];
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
    if (closest(name, READ_TABLES)) parts.diagnostics.push(...unknownName(settings, name, READ_TABLES, GROWING));
    else leaveOut(settings, name, parts);
  }
  readKernel(within(settings, ['kernel']), parts);
  readRegistries(within(settings, ['container-registry']), parts);
  readRuntime(within(settings, ['container-runtime']), parts);
  return readKubernetes(within(settings, ['kubernetes']), parts);
}

function leaveOut(table: Located, name: string, parts: PoolParts): void {
  const at = table.at([name], 'key');
  parts.unconverted.push({ name, at, message: `A profile has no place for ${at.path}.` });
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

function withoutUnquotedKeys(map: Located, diagnostics: Diagnostic[]): Located<JsonObject> {
  const entries = Object.entries(asMap(map).value).filter(([key, value]) => {
    if (!isObject(value)) return true;
    const name = dottedName(key, value);
    const message = `The dots in ${name} make tables of it, where Bottlerocket needs one key.`;
    diagnostics.push(diagnose('wrong-type', map.at([key], 'key'), message, `Write the key in quotes: "${name}".`));
    return false;
  });
  return withValue(map, Object.fromEntries(entries));
}

function dottedName(key: string, value: Json): string {
  const [first] = isObject(value) ? Object.entries(value) : [];
  return first ? `${key}.${dottedName(...first)}` : key;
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

function readKernel(kernel: Located, parts: PoolParts): void {
  const known = { sysctl: { type: 'map' }, modules: { type: 'map' }, lockdown: {}, hugepages: {} } as const;
  readFields(kernel, known, GROWING, parts.diagnostics);
  for (const name of Object.keys(asMap(kernel).value)) {
    if (name !== 'sysctl' && name !== 'modules') leaveOut(kernel, name, parts);
  }
  const sysctls = withoutUnquotedKeys(within(kernel, ['sysctl']), parts.diagnostics);
  for (const name of Object.keys(sysctls.value)) {
    const value = within(sysctls, [name]);
    if (checkValue(value, { type: 'string' }, PLATFORM, parts.diagnostics)) parts.spec.push([['sysctls', name], value]);
  }

  const modules = asMap(within(kernel, ['modules']));
  let count = 0;
  for (const [name, options] of Object.entries(modules.value)) {
    const module = within(modules, [name]);
    readFields(module, { allowed: { type: 'boolean' }, autoload: { type: 'boolean' } }, CLOSED, parts.diagnostics);
    if (getAt(options, ['allowed']) === false) {
      parts.unconverted.push({ name: 'modules', at: module.at([]), message: 'A profile cannot forbid a module.' });
    } else if (getAt(options, ['autoload']) === true) {
      parts.spec.push([['kernelModules', count++], withValue(module, name)]);
    }
  }
}

/** Mirrors are a list of tables, or in the older form a map from each registry to its endpoints. */
function readRegistries(table: Located, parts: PoolParts): void {
  readFields(table, { mirrors: {}, credentials: {}, creds: {} }, GROWING, parts.diagnostics);
  for (const name of Object.keys(asMap(table).value)) if (name !== 'mirrors') leaveOut(table, name, parts);
  const mirrors = within(table, ['mirrors']);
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
