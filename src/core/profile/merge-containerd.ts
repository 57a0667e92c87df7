// Merges the `containerd.config` of several profiles by key, whatever versions they are written in.
import { FLOAT_KEYS, formatKey, fromNeutral, type Key } from '../containerd/names.ts';
import { CONFIG_FIELD, readEmbeddedToml, readSettings, type Setting } from '../containerd/settings.ts';
import { configVersionOf, type ConfigVersion } from '../containerd/versions.ts';
import type { Located } from '../formats/located.ts';
import { tomlPair } from '../formats/toml-write.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { sameJson, startsWithPath } from '../values/json.ts';
import { conflict, priorityOf } from './priority.ts';
import type { Profile } from './profile.ts';
import type { ProfileSpec } from './schema.ts';

interface Claim extends Setting {
  profile: Profile;
}

/** Gives `merged` one text with the keys of all these profiles, lowest priority first. Each line keeps its position. */
export function withMergedContainerd(
  merged: Located<ProfileSpec>,
  profiles: readonly Profile[],
  diagnostics: Diagnostic[],
): Located<ProfileSpec> {
  const writers = profiles.filter(({ spec }) => spec.value.containerd?.config !== undefined);
  if (writers.length < 2) return merged;
  const claims = winningClaims(writers, diagnostics);
  const stated = writers.map(({ spec }) => configVersionOf(readEmbeddedToml(spec, CONFIG_FIELD, [])?.value ?? {}));
  const hasAllKeys = (version: ConfigVersion): boolean => claims.every((claim) => fromNeutral(claim, version));
  const usable = stated.filter((each) => each > 1).sort((a, b) => a - b);
  const version = usable.find(hasAllKeys) ?? 3;
  const lines = linesOf(claims, version);
  const config = [`version = ${version}`, ...lines.map(({ text }) => text), ''].join('\n');

  return {
    ...merged,
    value: { ...merged.value, containerd: { config } },
    at(path, part) {
      if (typeof part !== 'object' || !startsWithPath(path, CONFIG_FIELD)) return merged.at(path, part);
      return lines[part.line - 2]?.origin ?? merged.at(path);
    },
  };
}

function winningClaims(profiles: readonly Profile[], diagnostics: Diagnostic[]): Claim[] {
  const claims = new Map<string, Claim>();
  for (const profile of profiles) {
    for (const setting of readSettings(profile.spec, CONFIG_FIELD, diagnostics)) {
      const name = formatKey(setting.path);
      const earlier = claims.get(name);
      if (earlier && priorityOf(earlier.profile) === priorityOf(profile) && !sameJson(earlier.value, setting.value)) {
        const sides = [
          { name: earlier.profile.name, at: earlier.origin },
          { name: profile.name, at: setting.origin },
        ] as const;
        diagnostics.push(conflict(...sides, `containerd's ${name}`));
      }
      claims.set(name, { ...setting, profile });
    }
  }
  return [...claims.values()].filter((claim) => {
    const tables = claim.path.slice(1).map((_step, index) => claims.get(formatKey(claim.path.slice(0, index + 1))));
    const scalar = tables.find(Boolean);
    if (!scalar) return true;
    const message = `${formatKey(scalar.path)} is a table in ${claim.profile.name}, but a value in ${scalar.profile.name}.`;
    diagnostics.push(diagnose('profile-conflict', scalar.origin, message, 'Correct the name of one of the keys.'));
    return false;
  });
}

function linesOf(claims: readonly Claim[], version: ConfigVersion): { text: string; origin: Position }[] {
  const tables = new Map<string, { text: string; origin: Position }[]>([['', []]]);
  for (const claim of claims) {
    const { path, value }: Key = fromNeutral(claim, version) ?? claim;
    const name = formatKey(path.slice(0, -1));
    const lines = tables.get(name) ?? [{ text: `[${name}]`, origin: claim.origin }];
    lines.push({ text: tomlPair(path.slice(-1), value, FLOAT_KEYS), origin: claim.origin });
    tables.set(name, lines);
  }
  return [...tables.values()].flat();
}
