// containerd's releases, the versions of its configuration, and how each release loads that.
import type { JsonObject } from '../values/json.ts';

export type ConfigVersion = 1 | 2 | 3 | 4;

export interface ContainerdVersion {
  major: number;
  minor: number;
  patch: number;
}

export interface Loader {
  newest: ConfigVersion;
  /** It exits on a configuration of a later version. Early releases read one as their newest. */
  refusesNewer: boolean;
  /** A relative glob starts at the importing file, and not at the daemon's working directory. */
  hasRelativeGlobs: boolean;
  /** An import's table for a plugin merges with the earlier one, instead of replacing it. */
  mergesPlugins: boolean;
  /** When old names become new ones: once, by the version of the last file that has one, or in each file. */
  migrates: 'never' | 'once' | 'each-file';
  hasCniBinDirs: boolean;
}

const FIRST: Loader = {
  newest: 2,
  refusesNewer: false,
  hasRelativeGlobs: false,
  mergesPlugins: false,
  migrates: 'never',
  hasCniBinDirs: false,
};

/** What each release changed, from `LoadConfig` in its source. */
const CHANGES: readonly [major: number, minor: number, patch: number, Partial<Loader>][] = [
  [1, 6, 29, { hasRelativeGlobs: true }],
  [1, 6, 32, { refusesNewer: true }],
  [1, 7, 0, { hasRelativeGlobs: false, refusesNewer: false }],
  [1, 7, 16, { hasRelativeGlobs: true }],
  [1, 7, 17, { refusesNewer: true }],
  [2, 0, 0, { newest: 3, mergesPlugins: true, migrates: 'once' }],
  [2, 1, 0, { hasCniBinDirs: true }],
  [2, 3, 0, { newest: 4, migrates: 'each-file' }],
];

export function loaderOf(release: ContainerdVersion): Loader {
  const loader = { ...FIRST };
  for (const [major, minor, patch, change] of CHANGES) {
    if ((release.major - major || release.minor - minor || release.patch - patch) >= 0) Object.assign(loader, change);
  }
  return loader;
}

/** Reads `1.7`, `v1.6.20~ds1`, `containerd://2.1.9` or the output of `containerd --version`. */
export function parseContainerdVersion(text: string): ContainerdVersion | undefined {
  const match = /(?:^|[\s/])v?(\d+)\.(\d+)(?:\.(\d+))?/.exec(text);
  return match ? { major: Number(match[1]), minor: Number(match[2]), patch: Number(match[3] ?? 0) } : undefined;
}

export function formatContainerdVersion({ major, minor, patch }: ContainerdVersion): string {
  return `${major}.${minor}.${patch}`;
}

export function newestConfigVersion(release: ContainerdVersion): ConfigVersion {
  return loaderOf(release).newest;
}

/** A file with no `version` has version 1. */
export function configVersionOf({ version }: JsonObject): ConfigVersion {
  return version === 2 || version === 3 || version === 4 ? version : 1;
}
