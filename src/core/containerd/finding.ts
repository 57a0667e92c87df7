// A fault in containerd's configuration, and what is known when looking for one.
import type { Code } from '../values/codes.ts';
import type { Json, Path } from '../values/json.ts';
import type { Release } from './keys.ts';

export interface Finding {
  code: Code;
  /** As written. */
  path: Path;
  /** It quotes names of keys, runtimes and plugins, and no other value. */
  message: string;
  fix: string;
  warnOnly?: boolean;
  /** What becomes of it where the release is not known, and only some have this fault. By default it stays. */
  ifOnlySome?: 'warn' | 'drop';
}

export interface Circumstances {
  /** Other files, or the node's own, may add to it: a drop-in, a profile's settings, or a file with imports. */
  isPartial?: boolean;
  /** It is merged by key, so a key has to be spelt as the node's file spells it. */
  isMerged?: boolean;
  /** The profile has `registries`, for which config_path gets set to this folder. */
  hostsFolder?: string | undefined;
  /** The text may be secret, so no name that the user chose is quoted. */
  hidesNames?: boolean;
  /** TOML tells 4.0 from 4, which a parsed number does not. */
  isFloat?: (path: Path) => boolean;
}

export interface Context extends Circumstances {
  release: Release;
  /** The file's config version. */
  version: number;
}

/** A value that the release reads. `keys` has its parts that it reads too, under their right names. */
export interface Read {
  path: Path;
  value: Json;
  keys: Map<string, Read>;
}

export function readAt(root: Read | undefined, ...steps: string[]): Read | undefined {
  return steps.reduce((read, step) => read?.keys.get(step), root);
}

export function textOf(read: Read | undefined): string | undefined {
  return typeof read?.value === 'string' ? read.value : undefined;
}

export function nameOf(name: string, otherwise: string, { hidesNames }: Circumstances): string {
  return hidesNames || !/^[\w.:/-]{1,80}$/.test(name) ? otherwise : name;
}
