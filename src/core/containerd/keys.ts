// The keys that each release of containerd reads from a file of each config version.
import type { Json } from '../values/json.ts';
import data from './data/keys.json' with { type: 'json' };
import { CRI, CRI_IMAGES, CRI_RUNTIME, IMAGE_KEYS, SNAPSHOT_KEYS, STREAMING_KEYS } from './names.ts';

export const NEW_CRI_PLUGINS = [CRI_RUNTIME, CRI_IMAGES];

export interface Release {
  /** Such as `1.7.24`. */
  name: string;
  /** Such as `1.7`. */
  series: string;
  /** The newest that it reads. */
  configVersion: number;
  /** Whether it has the decoder and the split CRI plugin of containerd 2. */
  isSecondGeneration: boolean;
}

export type TypeName =
  'string' | 'bool' | 'int' | 'uint' | 'float' | 'duration' | 'nanoseconds' | 'any' | 'list' | 'table';

export interface KeyType {
  type: TypeName;
  /** `*` stands for the items of a list, and for names that the user chooses. */
  keys: Map<string, KeyType>;
  /** containerd 2 moves this key out of the old CRI table by its exact name. */
  isMoved?: boolean;
}

type Timelines<T> = Record<string, Record<string, T | null>>;
/** By key, with `/` between its steps. A value holds from its release until the next entry. */
export const KEY_TYPES = data.types as Timelines<TypeName>;
export const KEY_DEFAULTS = data.defaults as Timelines<Json>;

export const RELEASES: Release[] = data.releases.map(({ name, configVersion }) => ({
  name,
  series: name.replace(/\.\d+$/, ''),
  configVersion,
  isSecondGeneration: configVersion > 2,
}));

/** By their names in containerd 1. containerd 2 migrates their tables from a file of an older version. */
export const RENAMED_PLUGINS: Record<string, string> = {
  'io.containerd.internal.v1.restart': 'io.containerd.monitor.container.v1.restart',
  'io.containerd.monitor.v1.cgroups': 'io.containerd.monitor.task.v1.cgroups',
};

function rank(text: string): number {
  const [, major = 0, minor = 0, patch = 999] = /(\d+)\.(\d+)(?:\.(\d+))?/.exec(text) ?? [];
  return Number(major) * 1e6 + Number(minor) * 1e3 + Number(patch);
}

/** The known release to judge this one as, such as for `1.7` or `v1.7.22-k3s1`. One that `isNewer` may have more keys. */
export function nearestRelease(text: string): { release: Release; isNewer: boolean } {
  const wanted = rank(text);
  const seriesOf = (value: number): number => Math.floor(value / 1e3);
  const series = RELEASES.filter(({ name }) => seriesOf(rank(name)) === seriesOf(wanted));
  const choices = series.length > 0 ? series : RELEASES;
  const release = choices.find(({ name }) => rank(name) >= wanted) ?? choices.reduce((_, last) => last);
  const isWholeSeries = series.length > 0 && wanted % 1e3 === 999;
  return { release, isNewer: rank(release.name) < wanted && !isWholeSeries };
}

export function valueIn<T>(timeline: Record<string, T | null>, release: Release): T | undefined {
  return Object.entries(timeline).findLast(([since]) => rank(since) <= rank(release.name))?.[1] ?? undefined;
}

export function typeAt(root: KeyType | undefined, steps: readonly string[]): KeyType | undefined {
  return steps.reduce((type, step) => type?.keys.get(step) ?? type?.keys.get('*'), root);
}

export interface Schema {
  file: KeyType;
  /** The `options` of a runtime of runc's type. */
  runc: KeyType;
}

const schemas = new Map<string, Schema>();

/** Plugins have their whole names, also for version 1. */
export function schemaOf(release: Release, version: number): Schema {
  const migrates = release.isSecondGeneration && version < release.configVersion;
  const name = `${release.name} ${migrates}`;
  const schema = schemas.get(name) ?? buildSchema(release, migrates);
  schemas.set(name, schema);
  return schema;
}

function buildSchema(release: Release, migrates: boolean): Schema {
  const schema: Schema = { file: { type: 'table', keys: new Map() }, runc: { type: 'table', keys: new Map() } };
  const add = (key: string, type: TypeName, isMoved = false): void => {
    const steps = key.split('/');
    const name = steps.pop() ?? '';
    const parent = steps[0] === 'runc' ? schema.runc : typeAt(schema.file, steps);
    parent?.keys.set(name, { type, keys: parent.keys.get(name)?.keys ?? new Map(), isMoved });
  };
  const present = Object.entries(KEY_TYPES).flatMap(([key, timeline]) => {
    const type = valueIn(timeline, release);
    return type && key !== 'runc' ? [{ key, type }] : [];
  });
  for (const { key, type } of present) add(key, type);
  if (!migrates) return schema;

  const under = (plugin: string): { key: string; type: TypeName }[] => {
    const prefix = `plugins/${plugin}/`;
    return present.flatMap(({ key, type }) =>
      key.startsWith(prefix) ? [{ key: key.slice(prefix.length), type }] : [],
    );
  };
  const old = `plugins/${CRI}`;
  for (const { key, type } of under(CRI)) add(`${old}/${key}`, type, STREAMING_KEYS.includes(key));
  for (const { key, type } of under(CRI_RUNTIME)) add(`${old}/${key}`, type);
  for (const { key, type } of under(CRI_IMAGES)) {
    if (SNAPSHOT_KEYS.includes(key)) add(`${old}/containerd/${key}`, type, true);
    else if (IMAGE_KEYS.includes(key.replace(/\/.*/, ''))) add(`${old}/${key}`, type, !key.includes('/'));
  }
  for (const [was, is] of Object.entries(RENAMED_PLUGINS)) {
    add(`plugins/${was}`, 'table');
    for (const { key, type } of under(is)) add(`plugins/${was}/${key}`, type);
  }
  add('plugins/io.containerd.runtime.v2.task/sched_core', 'bool', true);
  add(`${old}/sandbox_image`, 'string', true);
  add(`${old}/containerd/runtimes/*/sandbox_mode`, 'string', true);
  return schema;
}
