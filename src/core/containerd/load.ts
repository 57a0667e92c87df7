// Loads a main file with its imports as a release of containerd does, and says which file decides each key.
import { readToml } from '../formats/toml.ts';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { isObject, leaves, own, setAt, type JsonObject, type Path } from '../values/json.ts';
import { importsIn, isGlob, matchGlob } from './imports.ts';
import { migrateKeys } from './migrate.ts';
import { formatKey, fullPluginName, PLUGIN_LISTS, renamePlugins, type Key } from './names.ts';
import { configVersionOf, formatContainerdVersion, loaderOf } from './versions.ts';
import type { ConfigVersion, ContainerdVersion, Loader } from './versions.ts';

export { importsOf } from './imports.ts';

export interface ConfigFiles {
  main: string;
  /** By absolute path. Without the main file, containerd runs on its defaults. Globs match against these paths. */
  texts: Readonly<Record<string, string>>;
}

export interface DecidedKey extends Key {
  file: string;
  /** Its name in that file. */
  written: Path;
}

export interface LoadedFile {
  path: string;
  value: JsonObject;
  at(path: Path): Position;
}

export interface LoadedConfig {
  /** The version by which containerd reads the merged files. */
  version: ConfigVersion;
  /** In the order of loading: the last wins. */
  order: string[];
  files: LoadedFile[];
  /** With neutral names, and without defaults or the tables that containerd ignores. */
  config: JsonObject;
  keys: DecidedKey[];
  /** Why containerd would not start. */
  diagnostics: Diagnostic[];
}

export function loadConfig(sources: ConfigFiles, release: ContainerdVersion): LoadedConfig {
  const diagnostics: Diagnostic[] = [];
  const loader = loaderOf(release);
  const files = readFiles(sources, release, diagnostics);
  const version = mergedVersion(files, loader);
  diagnostics.push(...versionFaults(files, version, release));

  const isSeparate = loader.migrates === 'each-file';
  const layers = files.map((file) => {
    const keys = keysOf(file, loader);
    return isSeparate ? migrateKeys(keys, configVersionOf(file.value), loader) : keys;
  });
  const merged = mergeLayers(layers, loader);
  const keys = (isSeparate ? merged : migrateKeys(merged, version, loader)).filter(({ value }) => !isObject(value));
  const config: JsonObject = {};
  for (const { path, value } of keys) setAt(config, path, value);
  return { version, order: files.map(({ path }) => path), files, config, keys, diagnostics };
}

/** The table that holds a key, if an import replaces that table whole. */
export function wholeTableOf(path: Path, loader: Loader): Path | undefined {
  const isWhole =
    path[0] === 'plugins' ? !loader.mergesPlugins : path[0] === 'proxy_plugins' || path[0] === 'stream_processors';
  return isWhole && path.length >= 2 ? path.slice(0, 2) : undefined;
}

function readFiles({ main, texts }: ConfigFiles, release: ContainerdVersion, diagnostics: Diagnostic[]): LoadedFile[] {
  const files: LoadedFile[] = [];
  // A Set's iterator also visits what is added on the way, which gives containerd's order: breadth first, each once.
  const paths = new Set([main]);
  for (const path of paths) {
    const text = own(texts, path);
    const toml =
      text === undefined ? undefined : readToml({ file: path, text: text.replace(/^\uFEFF/, '') }, diagnostics);
    if (!toml) continue;
    files.push({ path, value: toml.value, at: (key) => toml.at(key) });
    for (const name of importsIn(path, toml.value, release)) {
      for (const match of isGlob(name) ? matchGlob(name, Object.keys(texts)) : [name]) paths.add(match);
      if (isGlob(name) || Object.hasOwn(texts, name)) continue;
      const message = `${path} imports ${name}, which does not exist, so containerd would not start.`;
      diagnostics.push(diagnose('containerd-config', toml.at(['imports']), message, 'Create it, or drop the import.'));
    }
  }
  return files;
}

/** containerd 2.0 to 2.2 take a file without a version for one of their own. */
function mergedVersion(files: readonly LoadedFile[], loader: Loader): ConfigVersion {
  const stated = files.map(({ value }) => configVersionOf(value)).filter((version) => version > 1);
  if (loader.migrates === 'each-file') return files[0] ? configVersionOf(files[0].value) : loader.newest;
  return stated.at(-1) ?? (loader.migrates === 'once' ? loader.newest : 1);
}

function* versionFaults(
  files: readonly LoadedFile[],
  version: ConfigVersion,
  release: ContainerdVersion,
): Iterable<Diagnostic> {
  const loader = loaderOf(release);
  const name = `containerd ${formatContainerdVersion(release)}`;
  const fault = (at: Position, message: string, fix: string): Diagnostic =>
    diagnose('containerd-config', at, message, fix);
  const versioned = files.filter(({ value }) => value.version !== undefined);

  for (const file of versioned) {
    const stated = file.value.version;
    const isJudged = file === versioned.at(-1) || loader.migrates === 'each-file';
    const first = versioned[0]?.value.version;
    const at = file.at(['version']);
    if (typeof stated !== 'number') {
      yield fault(at, `The version in ${file.path} is not a number.`, 'Write it without quotes.');
    } else if (isJudged && loader.refusesNewer && stated > loader.newest) {
      yield fault(at, `${name} cannot read version ${stated} of ${file.path}.`, `Use version ${loader.newest}.`);
    } else if (loader.migrates === 'each-file' && typeof first === 'number' && stated > first) {
      yield fault(at, `${name} exits, since ${file.path} is newer than the main file.`, `Use version ${first}.`);
    }
  }
  for (const { path, value } of files) {
    const isOld = loader.migrates === 'never';
    if ((isOld ? version : configVersionOf(value)) === 1) continue;
    const listed = PLUGIN_LISTS.flatMap((list) => value[list] ?? []).filter((item) => typeof item === 'string');
    const tables = isOld && isObject(value.plugins) ? Object.keys(value.plugins) : [];
    for (const plugin of [...listed, ...tables].filter((each) => !each.includes('.'))) {
      const message = `${name} exits on the short name ${formatKey([plugin])} of a plugin in ${path}.`;
      yield fault(startOf(path), message, 'Write the whole name in quotes.');
    }
  }
}

function keysOf({ path: file, value: root }: LoadedFile, loader: Loader): DecidedKey[] {
  const isRenamed = loader.migrates !== 'never' && configVersionOf(root) === 1;
  return leaves(root)
    .filter(([path]) => path[0] !== 'version' && path[0] !== 'imports')
    .map(([path, value]) => {
      const key = isRenamed ? renamePlugins({ path, value }, fullPluginName) : { path, value };
      return { ...key, file, written: path };
    });
}

function mergeLayers(layers: readonly DecidedKey[][], loader: Loader): DecidedKey[] {
  const tables = new Map<string, { file: string; keys: Map<string, DecidedKey> }>();
  for (const key of layers.flat()) {
    const whole = wholeTableOf(key.path, loader);
    const tableName = formatKey(whole ?? []);
    const known = tables.get(tableName);
    const table =
      known && (!whole || known.file === key.file) ? known : { file: key.file, keys: new Map<string, DecidedKey>() };
    tables.set(tableName, table);
    const name = formatKey(key.path);
    const earlier = table.keys.get(name);
    table.keys.set(name, earlier ? override(earlier, key) : key);
  }
  return [...tables.values()].flatMap(({ keys }) => [...keys.values()]);
}

/** Outside the plugins, lists add up, and Go cannot tell `0`, `false` or `""` from a key that is not there. */
function override(earlier: DecidedKey, later: DecidedKey): DecidedKey {
  const [first] = later.path;
  if (first === 'plugins' || first === 'timeouts') return later;
  if (PLUGIN_LISTS.includes(String(first)) && Array.isArray(earlier.value) && Array.isArray(later.value)) {
    const value = [...new Set([...earlier.value, ...later.value])];
    return value.length === earlier.value.length ? earlier : { ...later, value };
  }
  return later.value ? later : earlier;
}
