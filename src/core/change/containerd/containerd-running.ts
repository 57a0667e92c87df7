// What the running containerd has: by its own report, or else by the files that it started from.
import { loadConfig, type LoadedConfig } from '../../containerd/load.ts';
import { CONFIG_PATH_KEY, CRI, CRI_IMAGES, CRI_RUNTIME, type Key } from '../../containerd/names.ts';
import {
  clone,
  getAt,
  isObject,
  own,
  sameJson,
  setAt,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import { loadPresent, type Daemon, type FileView } from './containerd-files.ts';
import { hostFolders, readsMirrors } from './containerd-hosts.ts';

const CRI_PLUGINS: readonly unknown[] = [CRI, CRI_IMAGES, CRI_RUNTIME];
/** Where the report's name is more than the key in another case. */
const REPORTED_AS: Readonly<Record<string, readonly string[]>> = {
  max_container_log_line_size: ['maxContainerLogSize'],
  'pinned_images.sandbox': ['sandboxImage'],
  snapshotter: ['containerd', 'snapshotter'],
  disable_snapshot_annotations: ['containerd', 'disableSnapshotAnnotations'],
  discard_unpacked_layers: ['containerd', 'discardUnpackedLayers'],
};
/** Tables whose keys are the user's own names. */
const MAPS = ['runtimes', 'options'];

/** What a node's profiles ask of the daemon. */
export interface ContainerdNeeds {
  settings: readonly Key[];
  /** The registries whose hosts.toml it has to read. */
  registries: readonly string[];
}

export interface RunningKey extends Key {
  /** `file`: it started from that file. `unconfirmed`: the file was written since. */
  source: 'daemon' | 'file' | 'unconfirmed';
  file: string;
}

export interface Running {
  daemon: Daemon;
  /** What it loaded as it started. With no record of that, what it would load now. */
  loaded: LoadedConfig;
  /** The same, with the values that it reports. */
  config: JsonObject;
  keys: RunningKey[];
  /** A file was written since it started, and nothing says what it held before. */
  isUnsure: boolean;
}

/** `undefined` if the daemon does not report that key. `path` is its name in config version 3. */
export function reportedValue(reported: JsonObject | undefined, path: Path): Json | undefined {
  const [top, plugin, ...rest] = path.map(String);
  if (top !== 'plugins' || !CRI_PLUGINS.includes(plugin) || rest.length === 0) return undefined;
  const folder = getAt(reported, ['cni', 'binDir']);
  // Before 2.1 there is only one.
  if (rest.join('.') === 'cni.bin_dirs' && folder) return [folder];
  const names = own(REPORTED_AS, rest.join('.')) ?? rest;
  const plain = (name: string): string => name.replaceAll('_', '').toLowerCase();
  let value: Json | undefined = reported;
  for (const [index, name] of names.entries()) {
    if (!isObject(value)) return undefined;
    const isExact = MAPS.includes(names[index - 1] ?? '');
    const key: string | undefined = isExact ? name : Object.keys(value).find((each) => plain(each) === plain(name));
    value = key === undefined ? undefined : own(value, key);
  }
  return value ?? undefined;
}

/** The daemon fills in what is left empty, and reports a table with all of its defaults. */
function isComparable(value: Json): boolean {
  if (Array.isArray(value)) return value.length > 0 && !value.some(isObject);
  return value !== '' && !isObject(value);
}

export function runningOn(host: FileView, daemon: Daemon): Running {
  const { startedWith, changedSinceStart, reported, configFile, release } = daemon;
  const loaded = startedWith
    ? loadConfig({ main: configFile, texts: startedWith }, release)
    : loadPresent(host, daemon);
  const isUnsure = !startedWith && changedSinceStart.length > 0;
  const keys = loaded.keys.map(({ path, value, file }): RunningKey => {
    const actual = isComparable(value) ? reportedValue(reported, path) : undefined;
    if (actual !== undefined) return { path, value: actual, source: 'daemon', file };
    return { path, value, source: isUnsure && changedSinceStart.includes(file) ? 'unconfirmed' : 'file', file };
  });
  const config = clone(loaded.config);
  for (const { path, value } of keys) setAt(config, path, value);
  const configPath = reportedValue(reported, CONFIG_PATH_KEY);
  if (configPath) setAt(config, CONFIG_PATH_KEY, configPath);
  return { daemon, loaded, config, keys, isUnsure };
}

/** `undefined` for a key that is at its default, unless the daemon reports it. */
export function runningValue({ config, daemon }: Running, path: Path): Json | undefined {
  return getAt(config, path) ?? reportedValue(daemon.reported, path);
}

export interface Lack {
  path: Path;
  /** Otherwise nothing shows whether the daemon has it. */
  isCertain: boolean;
}

/** What the daemon is not shown to have. */
export function lacksOf(running: Running, { settings, registries }: ContainerdNeeds, host: FileView): Lack[] {
  const unconfirmed = new Set(
    running.keys.filter(({ source }) => source === 'unconfirmed').map(({ path }) => JSON.stringify(path)),
  );
  const lack = (path: Path, isMet: boolean): Lack[] =>
    isMet && !unconfirmed.has(JSON.stringify(path)) ? [] : [{ path, isCertain: !isMet }];
  const lacks = settings
    .filter(({ value }) => !isObject(value))
    .flatMap(({ path, value }) => lack(path, sameJson(runningValue(running, path), value)));
  if (registries.length === 0 || lacks.some(({ path }) => sameJson([...path], [...CONFIG_PATH_KEY]))) return lacks;
  const folders = hostFolders(running.config, running.daemon.release);
  return [...lacks, ...lack(CONFIG_PATH_KEY, readsMirrors(folders, registries, host))];
}
