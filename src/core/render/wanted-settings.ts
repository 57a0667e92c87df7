// The settings that a profile asks for, each with whether an output that was read back has it.
import type { PoolVerdict } from '../check/pool-check.ts';
import { configLayers, isPlatformLayer } from '../check/pool-setup.ts';
import { formatKey } from '../containerd/names.ts';
import { readSettings, settingsOf } from '../containerd/settings.ts';
import { pagesInArguments } from '../ensure/argument-effects.ts';
import type { NodeConfig } from '../ensure/node-config.ts';
import type { Page } from '../ensure/tuning/plan.ts';
import { locatedAt } from '../formats/located.ts';
import { formatTaint, type Taint } from '../k8s/taint.ts';
import { formatPairs } from '../kubelet/flag-values.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import type { Pool } from '../platforms/pool.ts';
import { LABELS_FLAG, labelsInFlag } from '../profile/node-labels.ts';
import type { Profile } from '../profile/profile.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import type { Position } from '../values/diagnostic.ts';
import { parseDuration } from '../values/duration.ts';
import { groupBy } from '../values/group-by.ts';
import {
  formatPath,
  getAt,
  isObject,
  leaves,
  own,
  sameJson,
  type Json,
  type JsonObject,
  type Path,
} from '../values/json.ts';
import { splitArguments } from '../values/kernel-arguments.ts';
import type { RenderTarget, TargetRequest } from './target.ts';

type Node = PoolVerdict & { pool: Pool };

export interface Reading {
  nodes: Node[];
  files: readonly { path: string; content: string }[];
}

export interface Wanted {
  /** As a message names it. */
  shown: string;
  /** The names under which a gap may have left it out. */
  parts: string[];
  origin: Position;
  /** The entry that it belongs to. A gap anywhere in there may leave the whole entry out. */
  entry?: Position;
  isFound: boolean;
}

const TAKEN_FOR_SETTINGS = /nodetailor|\/certs\.d\/|^\/etc\/(kubernetes\/manifests|systemd\/system)\//;
/** As Go's ParseBool reads the options of a resource manager. */
const TRUE = /^(1|t|true)$/i;
const FALSE = /^(0|f|false)$/i;
const FLAG_GAPS = ['kubelet.flags', 'kubelet-flags'];
/** They say how a file is to be read, and are no settings of the node. */
const NOT_SETTINGS = ['apiVersion', 'kind', 'mergeDefaultEvictionSettings'];

export function wantedSettings(request: TargetRequest, { traits }: RenderTarget, reading: Reading): Wanted[] {
  const { profile, config, machine } = request;
  // With `bootstrap` the flags, and on old kubelets some fields, are words of a unit.
  const release = releaseOf(machine.kubeletVersion);
  const inUnit = config.kubeletService ? release.behaviours.flagOnlyFields : [];
  return [
    ...kubeletFields(config, release, [...NOT_SETTINGS, ...inUnit], reading),
    ...(config.kubeletService
      ? []
      : [...kubeletFlags(config, reading), ...labels(profile, reading), ...taints(config, reading)]),
    ...sysctlValues(config, reading),
    ...kernelSettings(profile, config, reading),
    ...(traits.ownsContainerd ? containerdKeys(config, reading) : []),
    ...(traits.takesTuning ? tuningFields(profile, reading) : []),
    ...mirrors(profile, reading),
    ...files(profile, config, reading),
  ];
}

function specOf({ pool }: Node): ProfileSpec {
  return pool.spec?.value ?? {};
}

/** What the nodes have between them. It is a set, since a profile may ask for thousands. */
function foundOn({ nodes }: Reading, read: (spec: ProfileSpec, node: Node) => readonly string[]): Set<string> {
  return new Set(nodes.flatMap((node) => read(specOf(node), node)));
}

function pair(key: string, value: Json | undefined): string {
  return JSON.stringify([key, value]);
}

/** The kubelet's effective value counts, so that one which the platform or a flag hides is found too. */
function kubeletFields(
  { kubelet }: NodeConfig,
  release: Release,
  exempt: readonly string[],
  { nodes }: Reading,
): Wanted[] {
  const isExact = ([path, value]: [Path, Json]): boolean =>
    !isObject(value) &&
    value !== null &&
    !exempt.includes(String(path[0])) &&
    !kubelet.fitted?.fields.includes(path.join('.'));
  return leaves(kubelet.config.value)
    .filter(isExact)
    .map(([path, value]) => ({
      shown: `The kubelet's ${formatPath(path)}`,
      parts: [`kubelet.config.${path.join('.')}`],
      origin: kubelet.config.at(path),
      isFound: nodes.some((node) => holds(valueOn(node, path), value, path, release)),
    }));
}

function valueOn({ effective, pool }: Node, path: Path): Json | undefined {
  const value = getAt(effective.config, path);
  if (path[0] !== 'registerWithTaints' || !pool.startupTaints) return value;
  return [value ?? [], pool.startupTaints].flat().filter(isObject);
}

function holds(found: Json | undefined, wanted: Json, path: Path, release: Release): boolean {
  if (sameSetting(path, wanted, found, release)) return true;
  // The kubelet reads such a zero as "not set", and puts its default there. A period's may follow another period.
  const isPeriod = typeof wanted === 'string' && parseDuration(wanted) === 0n;
  const isDefault = isPeriod || sameSetting(path, getAt(release.defaults, path), found, release);
  if (isDefault && sameSetting(path, wanted, undefined, release)) return true;
  if (isOption(path) && isText(wanted, TRUE)) return isText(found, TRUE);
  if (isSwitchedOff(path, wanted)) return found === undefined || isSwitchedOff(path, found);
  if (path[0] !== 'registerWithTaints' || !Array.isArray(wanted) || !Array.isArray(found)) return false;
  const registered = new Set((found as Taint[]).map(formatTaint));
  return wanted.every((taint) => registered.has(formatTaint(taint as Taint)));
}

function isText(value: Json | undefined, pattern: RegExp): boolean {
  return typeof value === 'string' && pattern.test(value);
}

function isOption([field]: Path): boolean {
  return String(field).endsWith('PolicyOptions');
}

/** A threshold or an option that is off means the same as none. */
function isSwitchedOff(path: Path, value: Json): boolean {
  if (isOption(path)) return isText(value, FALSE);
  return String(path[0]).startsWith('eviction') && (value === '0%' || value === '100%');
}

function kubeletFlags({ kubelet: { flags } }: NodeConfig, { nodes }: Reading): Wanted[] {
  return Object.keys(flags.value)
    .filter((name) => name !== LABELS_FLAG)
    .map((name) => ({
      shown: `The kubelet's --${name}`,
      parts: [`kubelet.flags.${name}`],
      origin: flags.at([name]),
      isFound: nodes.some(({ effective }) => {
        const found = effective.flags.get(name);
        // A number, a list or a map has many spellings.
        return found && (typeof found.value !== 'string' || found.value === flags.value[name]);
      }),
    }));
}

function labels({ spec }: Profile, reading: Reading): Wanted[] {
  const found = foundOn(reading, (ofNode, { effective, pool }) => {
    const flag = effective.flags.get(LABELS_FLAG);
    const inFlag = labelsInFlag({ kubelet: { flags: { [LABELS_FLAG]: flag ? formatPairs(flag.value) : '' } } });
    const maps: Json[] = [inFlag, ofNode.labels ?? {}, ...(pool.labels?.maps ?? []).map(({ value }) => value)];
    return maps.filter(isObject).flatMap((map) => Object.entries(map).map(([key, value]) => pair(key, value)));
  });
  return Object.entries({ ...labelsInFlag(spec.value), ...spec.value.labels }).map(([key, value]) => ({
    shown: `The label ${key}`,
    parts: ['labels', ...FLAG_GAPS.map((name) => `${name}.${LABELS_FLAG}`)],
    origin: spec.at(spec.value.labels?.[key] === undefined ? ['kubelet', 'flags', LABELS_FLAG] : ['labels', key]),
    isFound: found.has(pair(key, value)),
  }));
}

function taints(config: NodeConfig, reading: Reading): Wanted[] {
  const found = foundOn(reading, (spec, { effective }) => {
    const all = [...((effective.config.registerWithTaints ?? []) as Taint[]), ...(spec.taints ?? [])];
    return (all as Taint[]).map(formatTaint);
  });
  return config.taints.map(({ taint, origin }) => ({
    shown: `The taint ${formatTaint(taint)}`,
    parts: ['taints'],
    origin,
    isFound: found.has(formatTaint(taint)),
  }));
}

function sysctlValues(config: NodeConfig, reading: Reading): Wanted[] {
  const plain = (text: unknown): string => String(text).replaceAll('/', '.').replace(/\s+/g, ' ');
  const found = foundOn(reading, (spec) =>
    Object.entries(spec.sysctls ?? {}).map(([name, value]) => pair(plain(name), plain(value))),
  );
  const hasDefaults = reading.nodes.some(({ pool }) => hasKernelDefaults(pool));
  return config.sysctls.map(({ name, value, origin }) => ({
    shown: `The sysctl ${name}`,
    parts: [`sysctls.${name}`],
    origin,
    isFound: (hasDefaults && own(KERNEL_DEFAULTS, name) === value) || found.has(pair(plain(name), plain(value))),
  }));
}

function kernelSettings(
  { spec }: Profile,
  { kernelModules, kernelArguments, hugePages = [] }: NodeConfig,
  reading: Reading,
): Wanted[] {
  const all = (spec.value.kernelArguments ?? []).flatMap(splitArguments);
  // A platform may have a setting of its own for the pages that arguments ask for.
  const words = all.filter((word) => !/^hugepages(z)?=/.test(word));
  const argumentsAt = kernelArguments?.origin ?? spec.at(['kernelArguments']);
  const pages = [...hugePages, ...pagesInArguments(all).map((page) => ({ ...page, origin: argumentsAt }))];
  const foundModules = foundOn(reading, (found) => found.kernelModules ?? []);
  const foundWords = foundOn(reading, (found) => found.kernelArguments?.flatMap(splitArguments) ?? []);
  const foundPages = reading.nodes.flatMap((node) => pagesIn(specOf(node)));
  return [
    ...kernelModules.map(({ name, origin }): Wanted => ({
      shown: `The kernel module ${name}`,
      parts: ['kernelModules'],
      origin,
      isFound: foundModules.has(name),
    })),
    ...words.map((word): Wanted => ({
      shown: `The kernel argument ${word}`,
      parts: ['kernelArguments'],
      origin: argumentsAt,
      isFound: foundWords.has(word),
    })),
    ...pages.map(({ size, count, node, origin }): Wanted => ({
      shown: `The count of huge pages of ${size}`,
      parts: ['hugepages', 'kernelArguments'],
      origin,
      isFound: foundPages.some((page) => page.size === size && page.count === count && page.node === node),
    })),
  ];
}

/** A platform whose own kubelet insists on these sysctls has them in its image. */
function hasKernelDefaults({ layers }: Pool): boolean {
  return configLayers(layers.filter(isPlatformLayer)).some(
    ({ config }) => getAt(config.value, ['protectKernelDefaults']) === true,
  );
}

/** Some platforms have only the kernel's own ways to ask for pages. */
function pagesIn({ hugepages = [], kernelArguments = [], sysctls = {} }: ProfileSpec): Page[] {
  const ofDefaultSize = sysctls['vm.nr_hugepages'];
  return [
    ...hugepages,
    ...pagesInArguments(kernelArguments.flatMap(splitArguments)),
    ...(ofDefaultSize === undefined ? [] : [{ size: '2M', count: Number(ofDefaultSize) }]),
  ];
}

function tuningFields({ spec }: Profile, { nodes }: Reading): Wanted[] {
  const { workloadPartitioning: _ofTheCluster, generation: _ofTheOperator, ...tuning } = spec.value.tuning ?? {};
  return leaves(tuning as JsonObject)
    .filter(([, value]) => !isObject(value))
    .map(([path, value]) => ({
      shown: `The tuning's ${formatPath(path)}`,
      parts: [`tuning.${path.join('.')}`],
      origin: spec.at(['tuning', ...path]),
      isFound: nodes.some((node) => sameJson(getAt(specOf(node).tuning as Json, path), value)),
    }));
}

function containerdKeys({ containerd = [] }: NodeConfig, reading: Reading): Wanted[] {
  const anywhere = containerd[0]?.origin;
  if (!anywhere) return [];
  const settings = [
    ...reading.nodes.flatMap((node) =>
      node.containerd.flatMap(({ config }) => settingsOf(locatedAt(config, anywhere))),
    ),
    ...carriedTexts(reading).flatMap((text) => readSettings(locatedAt({ text }, anywhere), ['text'], [])),
  ];
  const byKey = groupBy(settings, ({ path }) => formatKey(path));
  return containerd.map(({ path, value, origin }) => ({
    shown: `containerd's ${formatKey(path)}`,
    parts: ['containerd.config'],
    origin,
    isFound: byKey.get(formatKey(path))?.some((found) => sameJson(found.value, value)) ?? false,
  }));
}

/** The texts of the files that reach the node, whether they lie in a tree or in a document. */
function carriedFiles({ nodes, files: written }: Reading): { path: string; content?: string | undefined }[] {
  return [
    ...nodes.flatMap((node) => specOf(node).files ?? []),
    ...written.map(({ path, content }) => ({ path: `/${path}`, content })),
  ];
}

function carriedTexts(reading: Reading, name = /\.(toml|part|tmpl)$/): string[] {
  return carriedFiles(reading).flatMap(({ path, content }) => (name.test(path) ? (content ?? []) : []));
}

/** A mirror that a profile cannot hold, such as one with a login, is read back as the runtime's own file. */
function mirrors({ spec }: Profile, reading: Reading): Wanted[] {
  const hostOf = (url: string): string => url.replace(/^https?:\/\/|\/.*/g, '');
  const listed = foundOn(reading, ({ registries = [] }) =>
    registries.flatMap(({ host, mirrors: list = [] }) => list.map(({ url }) => pair(host, hostOf(url)))),
  );
  const texts = carriedTexts(reading, /\/hosts\.toml$|\/registries\.conf\.d\/|\/nodetailor\/defaults\//).join('\n');
  return (spec.value.registries ?? []).flatMap(({ host, mirrors: list = [] }, index) =>
    list.map(({ url }, place): Wanted => ({
      shown: `The mirror ${url} of ${host}`,
      parts: ['registries.mirrors.url'],
      origin: spec.at(['registries', index, 'mirrors', place, 'url']),
      entry: spec.at(['registries', index]),
      isFound: listed.has(pair(host, hostOf(url))) || texts.includes(hostOf(url)),
    })),
  );
}

function files({ spec }: Profile, config: NodeConfig, reading: Reading): Wanted[] {
  const withLineFeeds = (text = ''): string => text.replaceAll('\r\n', '\n');
  const carried = carriedFiles(reading);
  const byPath = groupBy(carried, ({ path }) => path);
  const contents = new Set(carried.map(({ content }) => withLineFeeds(content)));
  // A reader may take a file for settings, such as a patch of the kubelet's, or have no place for it.
  const isUnread = reading.nodes.some(({ pool }) => pool.unconverted?.some(({ name }) => name === 'files'));
  const isFound = ({ path, content, keepExisting }: NodeConfig['files'][number]): boolean => {
    if (keepExisting && carried.length > 0) return contents.has(withLineFeeds(content));
    const found = byPath.get(path);
    if (found) return found.some((file) => withLineFeeds(file.content) === withLineFeeds(content));
    return isUnread || TAKEN_FOR_SETTINGS.test(path) || reading.files.some((file) => file.content.includes(path));
  };
  const given = new Set(spec.value.files?.map(({ path }) => path));
  return config.files
    .filter(({ path }) => given.has(path))
    .map((file) => ({ shown: `The file ${file.path}`, parts: ['files'], origin: file.origin, isFound: isFound(file) }));
}
