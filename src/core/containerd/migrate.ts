// Gives the keys of a configuration their neutral names as a release does, and drops those that it ignores.
import { isObject, startsWithPath, type Path } from '../values/json.ts';
import { CRI, formatKey, fromNeutral, isSnapshotKey, toNeutral, type Key } from './names.ts';
import type { ConfigVersion, Loader } from './versions.ts';

/** These tables move key by key. Every other moves whole, and so replaces the table of its new name, or yields to it. */
const MOVED_BY_KEY = new Set<unknown>(['containerd', 'cni', 'pinned_images']);

/** An old file may have new names too. In these plugins the old name wins, and elsewhere the new one. */
const OLD_NAME_WINS = /^io\.containerd\.(cri\.v1\.images$|monitor\.)/;

export function migrateKeys<T extends Key>(keys: readonly T[], stated: ConfigVersion, loader: Loader): T[] {
  if (loader.migrates === 'never') return keys.flatMap((key) => readByContainerd1(key, stated));
  // From 2.3, the migration out of version 3 moves the names of version 2 as well.
  if (stated <= 2 || stated < loader.newest) return migrateOld(keys);
  return keys.flatMap((key) => {
    const neutral = toNeutral(key, stated);
    const isOldName =
      key.path[1] === CRI
        ? toNeutral(key, 2).path[1] !== CRI
        : key.path[0] !== 'plugins' && fromNeutral(key, stated)?.path[0] === 'plugins';
    return isOldName ? [] : [{ ...key, ...neutral }];
  });
}

/** It finds a plugin by its short name in version 1 and by its whole name after that, and knows no later plugins. */
function readByContainerd1<T extends Key>(key: T, stated: ConfigVersion): T[] {
  const neutral = toNeutral(key, stated === 1 ? 1 : 2);
  if (key.path[0] !== 'plugins') return [{ ...key, ...neutral }];
  const name = fromNeutral(neutral, stated === 1 ? 1 : 2)?.path ?? [];
  return formatKey(name) === formatKey(key.path) ? [{ ...key, ...neutral }] : [];
}

function migrateOld<T extends Key>(keys: readonly T[]): T[] {
  const hasRuntimes = keys.some(({ path }) => startsWithPath(path, ['plugins', CRI, 'containerd', 'runtimes']));
  const isLost = (key: Key): boolean => !hasRuntimes && key.path[1] === CRI && isSnapshotKey(toNeutral(key, 2).path);
  const named = keys
    .filter((key) => !isLost(key))
    .map((key) => {
      const neutral = toNeutral(key, 2);
      const isOld = neutral.path[1] !== key.path[1];
      const isStronger = isOld === OLD_NAME_WINS.test(String(neutral.path[1]));
      return { key: { ...key, ...neutral }, isStronger, isRenamed: neutral.path.at(-1) !== key.path.at(-1) };
    });
  const taken = new Set(named.filter(({ isStronger }) => isStronger).map(({ key }) => unitOf(key.path)));
  const kept = new Map<string, T>();
  for (const { key, isStronger, isRenamed } of named) {
    if (isObject(key.value) || (!isStronger && taken.has(unitOf(key.path)))) continue;
    const name = formatKey(key.path);
    // In one table, bin_dir wins over bin_dirs, but sandboxer over sandbox_mode.
    if (!kept.has(name) || isRenamed === (key.path.at(-1) === 'bin_dirs')) kept.set(name, key);
  }
  return [...kept.values()];
}

function unitOf(path: Path): string {
  return formatKey(path.slice(0, MOVED_BY_KEY.has(path[2]) ? 4 : 3));
}
