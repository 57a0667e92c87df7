// A profile's containerd keys as the TOML that nodeadm merges into its own config.toml.
import { CRI, FLOAT_KEYS, formatKey, fromNeutral, withOneCniFolder, type Key } from '../../containerd/names.ts';
import type { Setting } from '../../containerd/settings.ts';
import { newestConfigVersion, type ContainerdVersion } from '../../containerd/versions.ts';
import type { Gap } from '../../ensure/node-config.ts';
import type { Located } from '../../formats/located.ts';
import { valueOfToml } from '../../formats/toml-edit.ts';
import { tomlKey, tomlPair } from '../../formats/toml-write.ts';
import { namesVersion3 } from '../../platforms/eks/nodeadm.ts';
import type { EmbeddedText } from '../../platforms/pool-embedded.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { leaves, type JsonObject } from '../../values/json.ts';

export interface ContainerdPart {
  /** Empty if there is nothing to set. */
  toml: string;
  gaps: Gap[];
  notes: string[];
}

const VERSION_3_NOTE =
  'Use an AMI with containerd 2: some of these containerd keys need it, and nodeadm fails on them with containerd 1.';

/**
 * The names are those of version 2 where possible, which nodeadm takes with containerd 1 and 2 alike. It merges all
 * NodeConfigs' TOML as one version, though, so the names in `users` decide first.
 */
export function nodeadmContainerd(
  settings: readonly Setting[],
  users: readonly EmbeddedText[],
  release: ContainerdVersion | undefined,
): ContainerdPart {
  const usersToml = users.map(({ text }) => text).join('\n');
  const staysAt2 = usersToml.includes(CRI) || (release !== undefined && newestConfigVersion(release) === 2);
  const needs3 = settings.some((setting) => !spelling(setting, 2) && spelling(setting, 3));
  const version = namesVersion3(usersToml) || (needs3 && !staysAt2) ? 3 : 2;

  const gaps = settings
    .filter((setting) => !spelling(setting, version))
    .map(({ path, origin }) => ({
      name: 'containerd.config',
      message: `${formatKey(path)} has no place in the configuration of version ${version} that nodeadm writes here.`,
      origin,
    }));
  const toml = writeTables(settings.flatMap((setting) => spelling(setting, version) ?? []));
  return { toml, gaps, notes: needs3 && version === 3 && !release ? [VERSION_3_NOTE] : [] };
}

/** nodeadm gives containerd the systemd driver, unless one of these texts says otherwise. */
export function driverMismatch(kubelet: Located<JsonObject>, tomls: readonly string[]): Diagnostic[] {
  const switches = tomls.flatMap((toml) => leaves(valueOfToml(toml) ?? {}));
  const isSystemd = switches.findLast(([path]) => path.at(-1) === 'SystemdCgroup')?.[1] !== false;
  if (kubelet.value.cgroupDriver !== 'cgroupfs' || !isSystemd) return [];
  const message = "The kubelet's cgroup driver would be cgroupfs, but nodeadm gives containerd systemd.";
  return [diagnose('cgroup-driver-mismatch', kubelet.at(['cgroupDriver']), message, 'Remove cgroupDriver.')];
}

/** nodeadm sets the key for one CNI folder, beside which containerd refuses that for several. */
function spelling(key: Key, version: 2 | 3): Key | undefined {
  if (!withOneCniFolder(key)) return undefined;
  const spelt = fromNeutral(key, version);
  return spelt && withOneCniFolder(spelt);
}

/** It states no `version`, which would replace that of the template that nodeadm chooses. */
function writeTables(keys: readonly Key[]): string {
  const tables = new Map<string, string[]>([['', []]]);
  for (const { path, value } of keys) {
    const table = tomlKey(path.slice(0, -1));
    tables.set(table, [...(tables.get(table) ?? []), tomlPair(path.slice(-1), value, FLOAT_KEYS)]);
  }
  const lines = [...tables].flatMap(([table, pairs]) => (table === '' ? pairs : [`[${table}]`, ...pairs]));
  return lines.map((line) => `${line}\n`).join('');
}
