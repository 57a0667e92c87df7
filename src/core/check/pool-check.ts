// Finds the faults of one pool: the user's settings, layered with those of the platform.
import { locatedAt } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { CONFIG_HEADER, decodeConfig } from '../kubelet/decode.ts';
import type { EffectiveConfig, KubeletSetup } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { checkValue } from '../platforms/pool-fields.ts';
import { placeholderIn } from '../platforms/pool-placeholders.ts';
import type { KubeletLayer, Pool, Skipped } from '../platforms/pool.ts';
import type { Input } from '../platforms/reader.ts';
import type { Profile } from '../profile/profile.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { addAll, formatPath, getAt, isObject, leaves } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatVersion } from '../values/version.ts';
import { overlayMachines, type Assumptions } from './assumptions.ts';
import { evaluate, machineFor } from './check-profile.ts';
import { checkLayers, kubeletDriver, type Layer } from './containerd.ts';
import { checkContent } from './content/content.ts';
import { reportGaps, unsizedReservations, withOwnLossesAsErrors } from './losses.ts';
import { explainPlaceholders, placeholdersIn } from './placeholders.ts';
import { asPlatformFaults, containerdFragments, poolMachine, poolProfile } from './pool-content.ts';
import {
  configLayers,
  hasUsersSettings,
  isPlatformLayer,
  layersFor,
  poolSetup,
  userConfigs,
  withHeader,
} from './pool-setup.ts';
import { inUsersWords } from './pool-wording.ts';
import { defaultSetup } from './setup.ts';
import { unseenSysctls } from './unseen-sysctls.ts';

/** What lies over a pool: `--flags`, and with `--as-node` the other inputs. */
export interface Over {
  assumptions: Assumptions;
  layers: readonly KubeletLayer[];
  profiles: readonly Profile[];
  containerd: readonly Layer[];
  containerdVersion?: string | undefined;
}

export interface PoolVerdict {
  machine: Machine;
  effective: EffectiveConfig;
  /** The parts other than the kubelet's and containerd's settings. */
  profile: Profile | undefined;
  containerd: Layer[];
  diagnostics: Diagnostic[];
  /** What the reader could not judge is not among these. */
  skipped: Skipped[];
}

/** Only the release itself can say whether these hold for one that nodetailor does not know. */
const VERSION_BOUND = [
  'unknown-flag',
  'unknown-gate',
  'locked-gate',
  'gate-dependency',
  'gate-required',
  'cloud-provider',
  'cgroup-v1',
];

export function checkPool(pool: Pool, over: Over): PoolVerdict {
  const found: Diagnostic[] = [];
  const skipped: Skipped[] = [];
  const assumptions = assumptionsFor(pool, over.assumptions);
  const machine = machineFor(over.profiles, assumptions, found);
  addAll(found, pool.faultsFor?.(machine.kubeletVersion, assumptions.value.kubeletVersion === undefined) ?? []);
  const release = releaseOf(machine.kubeletVersion);
  const layers = layersFor(pool, release);
  const setup = poolSetup([...layers, ...over.layers], release, pool.at);
  const ofContent: Diagnostic[] = [];
  const profile = poolProfile(pool, skipped, ofContent);
  const fragments = containerdFragments(pool, skipped, found);
  const containerd = [...fragments, ...over.containerd];

  const { effective, diagnostics, unsized = [] } = judgeKubelet(setup, machine, pool.at, over, containerd);
  addAll(skipped, unsized);
  const ofKubelet = [...decodeEach(pool, layers, release), ...diagnostics];
  if (over.profiles.length === 0) addAll(ofKubelet, unseenSysctls(effective, profile?.spec.value.sysctls));
  const overridden = overriddenValues(layers, effective, release, ofKubelet);
  const hidden = new Set(overridden.map(spotOf));
  const usersOwn = withoutPlatformsOwn(pool, layers, machine, ofKubelet).filter((each) => !hidden.has(spotOf(each)));
  addAll(found, inUsersWords(pool, [...usersOwn, ...overridden]));

  const base = { layers: containerd, hasKubeletConfig: false, containerdVersion: over.containerdVersion };
  if (profile) {
    const outcome = evaluate([profile], machine, defaultSetup(pool.at));
    addAll(ofContent, [...outcome.config.diagnostics, ...checkContent({ ...outcome, effective }, base)]);
  } else if (containerd.length > 0) {
    const kubelet = kubeletDriver(effective, machine, false);
    addAll(ofContent, checkLayers(containerd, { machine, kubelet, release: over.containerdVersion }));
  }
  addAll(found, asPlatformFaults(ofContent));

  const isKnown = release.version === release.known;
  const adjusted = withPlaceholders(pool, layers, found, skipped)
    .map((each) => (isKnown || !VERSION_BOUND.includes(each.code) ? each : asWarning(each)))
    .flatMap((each) => (pool.adjust ? (pool.adjust(each) ?? []) : each));
  return { machine, effective, profile, containerd: fragments, diagnostics: adjusted, skipped };
}

/** A pool whose only settings were skipped has not been checked. */
export function isJudged(pool: Pool, { profile, containerd, skipped }: PoolVerdict): boolean {
  const hasSkipped = skipped.length > 0 || (pool.skipped ?? []).length > 0;
  if (pool.isJudged === true || !hasSkipped) return true;
  return profile !== undefined || containerd.length > 0 || pool.layers.some(hasUsersSettings);
}

/** Takes out a reader's complaints about placeholders that the platform fills. */
export function withoutFilled(pools: readonly Pool[], found: readonly Diagnostic[], skipped: Skipped[]): Diagnostic[] {
  const files = new Set(pools.flatMap(({ fillsPlaceholders, at }) => (fillsPlaceholders ? [at.file] : [])));
  const isFilled = ({ code, file }: Diagnostic): boolean => code === 'unfilled-placeholder' && files.has(file);
  for (const at of found.filter(isFilled)) skipped.push(holdsPlaceholder(at));
  return found.filter((diagnostic) => !isFilled(diagnostic));
}

function holdsPlaceholder(at: Position): Skipped {
  return { at, reason: `${at.path || 'a value'} holds a placeholder` };
}

export function assumptionsFor(pool: Pool, given: Assumptions): Assumptions {
  const { version } = pool;
  const stated = version && locatedAt({ kubeletVersion: formatVersion(version.minor) }, version.at);
  return [poolMachine(pool), stated, given].filter((block) => block !== undefined).reduce(overlayMachines);
}

function judgeKubelet(
  setup: KubeletSetup,
  machine: Machine,
  at: Position,
  { profiles, containerdVersion }: Over,
  layers: readonly Layer[],
): Pick<PoolVerdict, 'effective' | 'diagnostics'> & { unsized?: Skipped[] } {
  if (profiles.length === 0) return checkKubelet(setup, machine, at);
  const outcome = evaluate(profiles, machine, setup);
  const diagnostics = [
    ...withOwnLossesAsErrors(outcome, profiles.length),
    ...reportGaps(outcome),
    ...checkContent(outcome, { layers, hasKubeletConfig: false, containerdVersion }),
  ];
  return { effective: outcome.effective, diagnostics, unsized: unsizedReservations(outcome) };
}

/** A fault in a layer counts even where a later one covers it. */
function decodeEach(pool: Pool, layers: readonly KubeletLayer[], release: Release): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  for (const { config } of configLayers(layers)) {
    if (config.value !== null) checkValue(config, { type: 'map' }, pool.format, diagnostics);
  }
  for (const config of userConfigs(layers)) decodeConfig(withHeader(config), 'drop-in', release, diagnostics);
  return diagnostics;
}

function overriddenValues(
  layers: readonly KubeletLayer[],
  effective: EffectiveConfig,
  release: Release,
  found: readonly Diagnostic[],
): Diagnostic[] {
  const faulty = new Set(found.filter(({ code }) => code !== 'hidden-by-flag').map(spotOf));
  return userConfigs(layers).flatMap((config) =>
    leaves(config.value).flatMap(([path, value]) => {
      if (value === null || isObject(value) || Object.hasOwn(CONFIG_HEADER, String(path[0]))) return [];
      const origin = effective.originOf(path);
      if (origin.layer === 'default' || !isPlatforms(origin.at) || faulty.has(spotOf(config.at(path)))) return [];
      if (sameSetting(path, value, getAt(effective.config, path), release)) return [];
      const message = `${formatPath(path)} has no effect: it is ${origin.at.file}, whose value wins.`;
      return [diagnose('platform-overrides', config.at(path), message, 'Remove it.')];
    }),
  );
}

/** A refusal that the user's values bring about is theirs, even where the rule names only the platform's. */
function withoutPlatformsOwn(
  pool: Pool,
  layers: readonly KubeletLayer[],
  machine: Machine,
  diagnostics: readonly Diagnostic[],
): Diagnostic[] {
  const own = layers.filter(isPlatformLayer);
  if (own.length === 0 || diagnostics.length === 0) return [...diagnostics];
  const alone = checkKubelet(poolSetup(own, releaseOf(machine.kubeletVersion), pool.at), machine, pool.at);
  const known = new Set(alone.diagnostics.map(({ message }) => message));
  return diagnostics.flatMap((diagnostic) => {
    const isKnown = known.has(diagnostic.message);
    if (!isPlatforms(diagnostic)) return isKnown && diagnostic.code === 'partial-eviction' ? [] : [diagnostic];
    if (isKnown || diagnostic.effect !== 'refuses') return [];
    const { file, line, column, path } = pool.at;
    return [{ ...diagnostic, file, line, column, path }];
  });
}

function withPlaceholders(
  pool: Pool,
  layers: readonly KubeletLayer[],
  diagnostics: Diagnostic[],
  skipped: Skipped[],
): Diagnostic[] {
  const inputs = layers.map((layer): Input =>
    'args' in layer ? { kind: 'flags', ...layer } : { kind: 'profile', document: layer.config },
  );
  if (pool.spec) {
    const { files: _files, units: _units, containerd: _containerd, ...rest } = pool.spec.value;
    inputs.push({ kind: 'profile', document: { ...pool.spec, value: rest } });
  }
  if (!pool.fillsPlaceholders) return explainPlaceholders(inputs, diagnostics);
  return withoutValueFaults(inputs, diagnostics, skipped);
}

/** For inputs whose placeholders something else fills. The values that hold one are skipped. */
export function withoutValueFaults(
  inputs: readonly Input[],
  diagnostics: readonly Diagnostic[],
  skipped: Skipped[],
): Diagnostic[] {
  const placeholders = inputs.flatMap(placeholdersIn);
  for (const { at } of placeholders) skipped.push(holdsPlaceholder(at));
  const spots = new Set(placeholders.map(({ at }) => spotOf(at)));
  // Whatever fills a value, its name stays wrong.
  const isOfName = ({ code, path }: Diagnostic): boolean =>
    ['unknown-flag', 'deprecated-flag', 'unknown-field'].includes(code) && placeholderIn(path) === undefined;
  return diagnostics.filter((diagnostic) => !spots.has(spotOf(diagnostic)) || isOfName(diagnostic));
}

/** With the path, since all of an encoded text stands at one place. */
function spotOf({ file, line, column, path }: Position): string {
  return `${file}:${line}:${column}:${path.replaceAll('_', '-')}`;
}
