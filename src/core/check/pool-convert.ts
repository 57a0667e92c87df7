// What the user has set in one pool, as fields of a profile.
import { stringify } from 'smol-toml';
import { keeperOfLabel } from '../k8s/managed-keys.ts';
import type { Labels } from '../k8s/selector.ts';
import { layerConfig, type EffectiveConfig } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { kubeletFromEffective } from '../platforms/from-kubelet.ts';
import { placeholderIn } from '../platforms/pool-placeholders.ts';
import type { Pool, Unconverted } from '../platforms/pool.ts';
import { hasCredentialHeader } from '../profile/hosts-credentials.ts';
import type { Profile } from '../profile/profile.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { asObject, clone, getAt, leaves, mergeByKey, setAt, type Json, type JsonObject } from '../values/json.ts';
import { isLabelValue, isQualifiedName } from '../values/names.ts';
import { withoutCredentials } from '../values/redact.ts';
import { show } from '../values/wording.ts';
import type { Assumptions } from './assumptions.ts';
import type { Layer } from './containerd.ts';
import { checkPool } from './pool-check.ts';
import { withNeededValues } from './pool-needs.ts';
import { isPlatformLayer, layersFor, poolSetup } from './pool-setup.ts';

const SECRET_TEXT =
  /PRIVATE KEY|(token|passw(or)?d|secret|key-data|(access|api)[_-]?key|\bauth|authorization)["']?[ \t]*[:=][ \t]*\[?["']?[^\s"'{[]/i;
const SECRET_KEY = /^(password|auth|identitytoken|authorization)$/i;

export interface PoolConversion {
  spec: ProfileSpec;
  diagnostics: Diagnostic[];
}

export function convertPool(pool: Pool, assumptions: Assumptions, allowMissing: readonly string[]): PoolConversion {
  const verdict = checkPool(pool, { assumptions, layers: [], profiles: [], containerd: [] });
  const diagnostics = [...verdict.diagnostics];
  const gaps = gapsOf({ ...pool, skipped: [...(pool.skipped ?? []), ...verdict.skipped] });
  const config = containerdConfig(verdict.containerd, pool.at, gaps);
  const kubelet = usersKubelet(pool, releaseOf(verdict.machine.kubeletVersion), diagnostics);
  const labels = nodeLabels(pool, gaps);
  const spec = {
    ...withoutSecrets(verdict.profile, gaps),
    kubelet: { ...verdict.profile?.spec.value.kubelet, ...withNeededValues(kubelet, verdict, pool.at, diagnostics) },
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(pool.openshift && { openshift: pool.openshift }),
    ...(config !== undefined && { containerd: { config } }),
  };
  return { spec, diagnostics: [...diagnostics, ...reportLosses(gaps, allowMissing)] };
}

/** What was not judged is not converted either. */
export function gapsOf({ unconverted = [], skipped = [] }: Pick<Pool, 'unconverted' | 'skipped'>): Unconverted[] {
  const lineOf = ({ at }: { at: Position }): string => `${at.file}:${at.line}`;
  const named = new Set(unconverted.map(lineOf));
  const unread = skipped.filter((part) => !named.has(lineOf(part)));
  return [
    ...unconverted,
    ...unread.map(({ at, reason }) => ({ name: 'skipped', at, message: `This is not in the profile: ${reason}.` })),
  ];
}

export function reportLosses(gaps: readonly Unconverted[], allowMissing: readonly string[]): Diagnostic[] {
  return gaps.map(({ name, at, message }) =>
    allowMissing.includes(name)
      ? diagnose('left-out', at, message, 'It is left out: arrange it in another way.')
      : diagnose('cannot-express', at, message, `To convert the rest, add --allow-missing ${name}.`),
  );
}

function nodeLabels({ labels }: Pool, gaps: Unconverted[]): Labels {
  const { maps = [], platformKeys = [] } = labels ?? {};
  const converted = new Map<string, string>();
  for (const map of maps) {
    for (const [key, given] of Object.entries(asObject(map.value))) {
      if (platformKeys.includes(key)) continue;
      const value = map.spelling([key]) ?? given ?? '';
      const keeper = keeperOfLabel(key);
      if (!keeper && typeof value === 'string' && isLabelValue(value) && isQualifiedName(key)) {
        converted.set(key, value);
        continue;
      }
      // An earlier map's value is not the one in effect.
      converted.delete(key);
      const reason = keeper ? `${keeper} keeps it` : 'it is not a valid label';
      const message = `The node label ${show(key)} is not in the profile: ${reason}.`;
      gaps.push({ name: 'node-labels', at: map.at([key], 'key'), message });
    }
  }
  return Object.fromEntries(converted);
}

function usersKubelet(pool: Pool, release: Release, diagnostics: Diagnostic[]): NonNullable<ProfileSpec['kubelet']> {
  // A flag that is repeated can add up, and the platform's share could not be told from the user's.
  const layers = layersFor(pool, release).filter((layer) => 'config' in layer || !isPlatformLayer(layer));
  const all = layerConfig(poolSetup(layers, release, pool.at), release);
  const users: EffectiveConfig = {
    config: all.config,
    flags: all.flags,
    diagnostics: [],
    originOf(path, part) {
      const origin = all.originOf(path, part);
      return origin.layer !== 'default' && isPlatforms(origin.at) ? { layer: 'default' } : origin;
    },
  };
  const { config = {}, flags = {} } = kubeletFromEffective(users, release, diagnostics);

  // A signal that the platform itself leaves out was not switched off by the user.
  const alone = layerConfig(poolSetup(layers.filter(isPlatformLayer), release, pool.at), release);
  const isOff = ({ config: settings }: EffectiveConfig, path: string[]): boolean => getAt(settings, path) === undefined;
  for (const signal of Object.keys(release.defaults.evictionHard as JsonObject)) {
    const path = ['evictionHard', signal];
    if (isOff(all, path) && isOff(alone, path)) setAt(config, path, undefined);
  }
  // An empty value is no filler where it undoes the platform's.
  for (const [path, value] of leaves(all.config)) {
    const undoes = (value === '' || value === 0) && Boolean(getAt(alone.config, path));
    if (undoes && users.originOf(path).layer !== 'default') setAt(config, path, value);
  }
  const isKept = (value: Json): boolean => !(pool.fillsPlaceholders && holdsPlaceholder(value));
  const kept: JsonObject = {};
  for (const [path, value] of leaves(config)) {
    const isEmptied = path.join('.') === 'evictionHard';
    if (isKept(value) && !isEmptied) setAt(kept, path, value);
  }
  return { config: kept, flags: Object.fromEntries(Object.entries(flags).filter(([, value]) => isKept(value))) };
}

function holdsPlaceholder(value: Json): boolean {
  if (typeof value === 'string') return placeholderIn(value) !== undefined;
  return typeof value === 'object' && Object.values(value ?? {}).some(holdsPlaceholder);
}

function withoutSecrets(profile: Profile | undefined, gaps: Unconverted[]): ProfileSpec {
  if (!profile) return {};
  const { spec } = profile;
  const isPublic = (field: string, index: number, name: string, texts: (string | undefined)[]): boolean => {
    const text = texts.join('\n');
    const holdsSecret = SECRET_TEXT.test(text) || withoutCredentials(text) !== text || hasCredentialHeader(name, text);
    if (!holdsSecret) return true;
    const message = `${name} is not in the profile, since it seems to hold a key, a token or a password.`;
    gaps.push({ name: 'secrets', at: spec.at([field, index]), message });
    return false;
  };
  const { files = [], units = [], ...rest } = spec.value;
  return {
    ...rest,
    files: files.filter(({ path, content }, index) => isPublic('files', index, path, [content])),
    units: units.filter(({ name, content, dropIns = [] }, index) =>
      isPublic('units', index, name, [content, ...dropIns.map((dropIn) => dropIn.content)]),
    ),
  };
}

function containerdConfig(fragments: readonly Layer[], at: Position, gaps: Unconverted[]): string | undefined {
  const [first] = fragments;
  if (!first) return undefined;
  const { version } = first.config;
  if (version === 1 || fragments.some(({ config }) => config.version !== version)) {
    const message = "containerd's settings are not in the profile, which needs them all in one version, 2 or later.";
    gaps.push({ name: 'containerd', at, message });
    return undefined;
  }
  const merged = clone(fragments.map(({ config }) => config).reduce((base, over) => mergeByKey(base, over)));
  const logins = leaves(merged).filter(([path]) => SECRET_KEY.test(String(path.at(-1))));
  for (const [path] of logins) setAt(merged, path, undefined);
  if (logins.length > 0) {
    gaps.push({ name: 'secrets', at, message: "A registry's login in containerd's settings is not in the profile." });
  }
  if (fragments.length > 1 || logins.length > 0) return `${stringify(merged).trimEnd()}\n`;
  const hasVersion = /^[ \t]*["']?version["']?[ \t]*=/m.test(first.text.split(/^[ \t]*\[/m)[0] ?? '');
  return hasVersion ? first.text : `version = ${JSON.stringify(version)}\n${first.text}`;
}
