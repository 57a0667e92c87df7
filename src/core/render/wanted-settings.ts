// The settings that a profile asks for, each with the test of whether an output that was read back has it.
import type { PoolVerdict } from '../check/pool-check.ts';
import { configLayers, isPlatformLayer } from '../check/pool-setup.ts';
import { formatKey } from '../containerd/names.ts';
import { readSettings, settingsOf, type Setting } from '../containerd/settings.ts';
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
  isIn(reading: Reading): boolean;
}

const TAKEN_FOR_SETTINGS = /nodetailor|\/certs\.d\/|^\/etc\/(kubernetes\/manifests|systemd\/system)\//;
/** As Go's ParseBool reads the options of a resource manager. */
const TRUE = /^(1|t|true)$/i;
const FALSE = /^(0|f|false)$/i;
const FLAG_GAPS = ['kubelet.flags', 'kubelet-flags'];
/** They say how a file is to be read, and are no settings of the node. */
const NOT_SETTINGS = ['apiVersion', 'kind', 'mergeDefaultEvictionSettings'];

export function wantedSettings({ profile, config, machine }: TargetRequest, { traits }: RenderTarget): Wanted[] {
  // With `bootstrap` the flags, and on old kubelets some fields, are words of a unit.
  const release = releaseOf(machine.kubeletVersion);
  const inUnit = config.kubeletService ? release.behaviours.flagOnlyFields : [];
  return [
    ...kubeletFields(config, release, [...NOT_SETTINGS, ...inUnit]),
    ...(config.kubeletService ? [] : [...kubeletFlags(config), ...labels(profile), ...taints(config)]),
    ...kernelSettings(profile, config),
    ...(traits.ownsContainerd ? containerdKeys(config) : []),
    ...(traits.takesTuning ? tuningFields(profile) : []),
    ...mirrors(profile),
    ...files(profile, config),
  ];
}

function onSomeNode(test: (node: Node, spec: ProfileSpec) => boolean | undefined): Wanted['isIn'] {
  return ({ nodes }) => nodes.some((node) => test(node, node.pool.spec?.value ?? {}));
}

/** The kubelet's effective value counts, so that one which the platform or a flag hides is found too. */
function kubeletFields({ kubelet }: NodeConfig, release: Release, exempt: readonly string[]): Wanted[] {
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
      isIn: onSomeNode((node) => holds(valueOn(node, path), value, path, release)),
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
  return wanted.every((taint) => (found as Taint[]).map(formatTaint).includes(formatTaint(taint as Taint)));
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

function kubeletFlags({ kubelet: { flags } }: NodeConfig): Wanted[] {
  return Object.keys(flags.value)
    .filter((name) => name !== LABELS_FLAG)
    .map((name) => ({
      shown: `The kubelet's --${name}`,
      parts: [`kubelet.flags.${name}`],
      origin: flags.at([name]),
      isIn: onSomeNode(({ effective }) => {
        const found = effective.flags.get(name);
        // A number, a list or a map has many spellings.
        return found && (typeof found.value !== 'string' || found.value === flags.value[name]);
      }),
    }));
}

function labels({ spec }: Profile): Wanted[] {
  const labelsOn = ({ effective, pool }: Node): Json[] => {
    const flag = effective.flags.get(LABELS_FLAG);
    const inFlag = labelsInFlag({ kubelet: { flags: { [LABELS_FLAG]: flag ? formatPairs(flag.value) : '' } } });
    return [inFlag, pool.spec?.value.labels ?? {}, ...(pool.labels?.maps ?? []).map(({ value }) => value)];
  };
  return Object.entries({ ...labelsInFlag(spec.value), ...spec.value.labels }).map(([key, value]) => ({
    shown: `The label ${key}`,
    parts: ['labels', ...FLAG_GAPS.map((name) => `${name}.${LABELS_FLAG}`)],
    origin: spec.at(spec.value.labels?.[key] === undefined ? ['kubelet', 'flags', LABELS_FLAG] : ['labels', key]),
    isIn: onSomeNode((node) => labelsOn(node).some((map) => getAt(map, [key]) === value)),
  }));
}

function taints(config: NodeConfig): Wanted[] {
  return config.taints.map(({ taint, origin }) => ({
    shown: `The taint ${formatTaint(taint)}`,
    parts: ['taints'],
    origin,
    isIn: onSomeNode(({ effective }, spec) => {
      const found = [...((effective.config.registerWithTaints ?? []) as Taint[]), ...(spec.taints ?? [])];
      return (found as Taint[]).map(formatTaint).includes(formatTaint(taint));
    }),
  }));
}

function kernelSettings(
  { spec }: Profile,
  { sysctls, kernelModules, kernelArguments, hugePages = [] }: NodeConfig,
): Wanted[] {
  const plain = (text: unknown): string => String(text).replaceAll('/', '.').replace(/\s+/g, ' ');
  const all = (spec.value.kernelArguments ?? []).flatMap(splitArguments);
  // A platform may have a setting of its own for the pages that arguments ask for.
  const words = all.filter((word) => !/^hugepages(z)?=/.test(word));
  const argumentsAt = kernelArguments?.origin ?? spec.at(['kernelArguments']);
  const pages = [...hugePages, ...pagesInArguments(all).map((page) => ({ ...page, origin: argumentsAt }))];
  return [
    ...sysctls.map(({ name, value, origin }): Wanted => ({
      shown: `The sysctl ${name}`,
      parts: [`sysctls.${name}`],
      origin,
      isIn: onSomeNode(
        ({ pool }, found) =>
          (own(KERNEL_DEFAULTS, name) === value && hasKernelDefaults(pool)) ||
          Object.entries(found.sysctls ?? {}).some(
            ([key, text]) => plain(key) === plain(name) && plain(text) === plain(value),
          ),
      ),
    })),
    ...kernelModules.map(({ name, origin }): Wanted => ({
      shown: `The kernel module ${name}`,
      parts: ['kernelModules'],
      origin,
      isIn: onSomeNode((_, found) => found.kernelModules?.includes(name)),
    })),
    ...words.map((word): Wanted => ({
      shown: `The kernel argument ${word}`,
      parts: ['kernelArguments'],
      origin: argumentsAt,
      isIn: onSomeNode((_, found) => found.kernelArguments?.flatMap(splitArguments).includes(word)),
    })),
    ...pages.map(({ size, count, node, origin }): Wanted => ({
      shown: `The count of huge pages of ${size}`,
      parts: ['hugepages', 'kernelArguments'],
      origin,
      isIn: onSomeNode((_, found) =>
        pagesIn(found).some((page) => page.size === size && page.count === count && page.node === node),
      ),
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

function tuningFields({ spec }: Profile): Wanted[] {
  const { workloadPartitioning: _ofTheCluster, generation: _ofTheOperator, ...tuning } = spec.value.tuning ?? {};
  return leaves(tuning as JsonObject)
    .filter(([, value]) => !isObject(value))
    .map(([path, value]) => ({
      shown: `The tuning's ${formatPath(path)}`,
      parts: [`tuning.${path.join('.')}`],
      origin: spec.at(['tuning', ...path]),
      isIn: onSomeNode((_, found) => sameJson(getAt(found.tuning as Json, path), value)),
    }));
}

function containerdKeys({ containerd = [] }: NodeConfig): Wanted[] {
  return containerd.map(({ path, value, origin }) => {
    const isSame = (found: Setting): boolean =>
      formatKey(found.path) === formatKey(path) && sameJson(found.value, value);
    return {
      shown: `containerd's ${formatKey(path)}`,
      parts: ['containerd.config'],
      origin,
      isIn: (reading) =>
        reading.nodes.some((node) =>
          node.containerd.some(({ config }) => settingsOf(locatedAt(config, origin)).some(isSame)),
        ) || carriedTexts(reading).some((text) => readSettings(locatedAt({ text }, origin), ['text'], []).some(isSame)),
    };
  });
}

/** The texts of the files that reach the node, whether they lie in a tree or in a document. */
function carriedFiles({ nodes, files: written }: Reading): { path: string; content?: string | undefined }[] {
  return [
    ...nodes.flatMap(({ pool }) => (pool.spec?.value as ProfileSpec | undefined)?.files ?? []),
    ...written.map(({ path, content }) => ({ path: `/${path}`, content })),
  ];
}

function carriedTexts(reading: Reading, name = /\.(toml|part|tmpl)$/): string[] {
  return carriedFiles(reading).flatMap(({ path, content }) => (name.test(path) ? (content ?? []) : []));
}

/** A mirror that a profile cannot hold, such as one with a login, is read back as the runtime's own file. */
function mirrors({ spec }: Profile): Wanted[] {
  const hostOf = (url: string): string => url.replace(/^https?:\/\/|\/.*/g, '');
  return (spec.value.registries ?? []).flatMap(({ host, mirrors: list = [] }, index) =>
    list.map(({ url }, place): Wanted => {
      const isListed = onSomeNode((_, found) =>
        found.registries?.some(
          (each) => each.host === host && each.mirrors?.some((mirror) => hostOf(mirror.url) === hostOf(url)),
        ),
      );
      return {
        shown: `The mirror ${url} of ${host}`,
        parts: ['registries.mirrors.url'],
        origin: spec.at(['registries', index, 'mirrors', place, 'url']),
        entry: spec.at(['registries', index]),
        isIn: (reading) =>
          isListed(reading) ||
          carriedTexts(reading, /\/hosts\.toml$|\/registries\.conf\.d\/|\/nodetailor\/defaults\//).some((text) =>
            text.includes(hostOf(url)),
          ),
      };
    }),
  );
}

function files({ spec }: Profile, config: NodeConfig): Wanted[] {
  const withLineFeeds = (text = ''): string => text.replaceAll('\r\n', '\n');
  const given = config.files.filter(({ path }) => spec.value.files?.some((file) => file.path === path));
  return given.map(({ path, content, keepExisting, origin }) => ({
    shown: `The file ${path}`,
    parts: ['files'],
    origin,
    isIn: (reading) => {
      const found = carriedFiles(reading).filter((file) => keepExisting || file.path === path);
      if (found.length > 0) return found.some((file) => withLineFeeds(file.content) === withLineFeeds(content));
      // A reader may take a file for settings, such as a patch of the kubelet's, or have no place for it.
      const isUnread = reading.nodes.some(({ pool }) => pool.unconverted?.some(({ name }) => name === 'files'));
      return isUnread || TAKEN_FOR_SETTINGS.test(path) || reading.files.some((file) => file.content.includes(path));
    },
  }));
}
